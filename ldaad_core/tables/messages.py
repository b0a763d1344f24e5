"""Formats counts, names and values for notes and error messages."""

from collections.abc import Collection, Iterable


def truncate_text(text: str, max_length: int = 60) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_names(names: Iterable[object], max_count: int = 5) -> str:
    quoted_names = [repr(truncate_text(str(name))) for name in names]
    suffix = f" and {len(quoted_names) - max_count:,} more" if len(quoted_names) > max_count else ""
    return ", ".join(quoted_names[:max_count]) + suffix


def describe_excluded_columns(reasons: dict[str, str], used_columns: Collection[str]) -> list[str]:
    return [
        f"Left out {name!r}: {reason}."
        for name, reason in reasons.items()
        if name not in used_columns
    ]


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
