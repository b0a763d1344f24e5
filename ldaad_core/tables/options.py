"""Read options and conventions. Imports only the standard library, to keep `--help` fast."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict
from zoneinfo import ZoneInfo

from ldaad_core.errors import InputError

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_VALUE_ALIASES = {
    "separator": SEPARATORS | {"\\t": "\t"},
    "decimal": {"point": ".", "dot": ".", "comma": ","},
    "date_order": {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"},
    "time_zone": {"utc": "UTC", "z": "UTC"},
}
# Decisions refer to row indices and marks to series names. A change that alters a readable file's
# rows, columns, scale or names takes a new version, and stored uploads keep theirs.
READER_VERSION = 2
type OptionValue = str | int | None


class ReadOptionValues(TypedDict, total=False):
    """The fields of `ReadOptions` as keyword arguments, before validation."""

    encoding: OptionValue
    separator: OptionValue
    sheet: OptionValue
    header_row: OptionValue
    decimal: OptionValue
    date_order: OptionValue
    time_zone: OptionValue
    reader_version: OptionValue


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None means guess; every value may be given as text.

    Parameters
    ----------
    encoding : a Python codec name, such as "utf-8" or "cp1250".
    separator : one character, or "comma", "semicolon", "tab", "pipe" or "space".
    sheet : a sheet's name, or its number from 1.
    header_row : the row that holds the column names, from 1; 0 if there is none.
    decimal : "." or ",".
    date_order : "dmy", "mdy" or "ymd".
    time_zone : the zone of times that name none, and of daily cycles, such as "Europe/Berlin".
    reader_version : the version of the reading rules; the latest by default.

    Examples
    --------
    >>> ReadOptions(separator="semicolon", header_row="3").header_row
    3
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    time_zone: str | None = None
    reader_version: int | None = None

    def __post_init__(self) -> None:
        for option, raw_value in list(vars(self).items()):
            value = None if raw_value in (None, "") else _parse_option(option, str(raw_value))
            object.__setattr__(self, option, value)

    @property
    def is_legacy(self) -> bool:
        """Whether the rules of version 1 apply."""
        return self.reader_version == 1

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Validate and convert `ReadOptionValues`; raise `InputError` for an invalid value."""
        return cls(**values)


@dataclass(frozen=True)
class ReadConventions:
    """How a first file was read, as JSON values. Later files are read with the same conventions.

    Parameters
    ----------
    decimal, date_order, time_zone : as in `ReadOptions`; None where the file did not show one.
    separator : the file's separator. A decimal mark is less certain under another separator.
    decimal_marks : the decimal mark of each column that did not use `decimal`.
    units : the unit of each numeric column; "" where the file named none.
    scales : the factor from `units` to the values, where it is not 1.
    text_columns : the columns that were read as text.
    naive_time_columns : the time columns that have no zone.
    has_utc_offsets : whether local times with offsets were converted to UTC. Their zone is
        unknown, so `time_zone` does not apply to later times without an offset.
    local_time_zone : the zone that was inferred from the offsets or stored with the times. Later
        series are indexed in it; it changes no instant.
    """

    decimal: str | None = None
    date_order: str | None = None
    time_zone: str | None = None
    separator: str | None = None
    decimal_marks: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    scales: dict[str, float] = field(default_factory=dict)
    text_columns: list[str] = field(default_factory=list)
    naive_time_columns: list[str] = field(default_factory=list)
    has_utc_offsets: bool = False
    local_time_zone: str | None = None


def _parse_option(option: str, raw_value: str) -> str | int:
    value = _VALUE_ALIASES.get(option, {}).get(raw_value.lower(), raw_value)
    match option:
        case "encoding" if not _is_encoding(value):
            expected = "a name such as utf-8, utf-16 or cp1252"
        case "separator" if len(value) != 1 or not value.isascii() or value in '"\r\n\0':
            expected = f"one character, or one of {', '.join(SEPARATORS)}"
        case "header_row" if not value.strip().isdecimal():
            expected = "a row number from 1, or 0 for no header"
        case "decimal" if value not in (".", ","):
            expected = "'.' or ','"
        case "date_order" if value.lower() not in ("dmy", "mdy", "ymd"):
            expected = "dmy, mdy or ymd"
        case "time_zone" if not _is_time_zone(value):
            expected = "a name such as UTC or Europe/Berlin"
        case "reader_version" if not (value.isdecimal() and 1 <= int(value) <= READER_VERSION):
            expected = f"a number from 1 to {READER_VERSION}"
        case "header_row" | "reader_version":
            return int(value)
        case "date_order":
            return value.lower()
        case _:
            return value
    raise InputError(f"The {option.replace('_', ' ')} cannot be {raw_value!r}. Give {expected}.")


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(codecs.lookup(name).name)
    except LookupError, ValueError:
        return False
    return True


def _is_time_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except LookupError, ValueError, OSError:
        return False
    return True
