"""Reads a marks file and matches its names to series, for the CLI and the page."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.exchange.file_names import DATA_FILE_EXTENSION
from ldaad_core.tables.marks.exchange import create_empty_marks, read_marks
from ldaad_core.tables.messages import format_count, format_names
from ldaad_core.tables.roles.series import SeriesRoles

NO_MATCH_CHOICE = "None of these: skip their marks"
UNNAMED_CHOICE = "The marks without a series name"
# Label Studio stores an upload under eight hexadecimal digits, a hyphen and the file's name.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


@dataclass(frozen=True)
class MarkTargets:
    """The series that the names in a marks file can refer to.

    Attributes
    ----------
    selected : the series that receive marks.
    known : every series of the data, selected or not.
    file_name : for data that is one series, its file's name, which also refers to that series.
    assignments : the series for a name in the marks file, as the user gave it.
    skip_unknown : whether the user chose to skip the names that match no series.
    """

    selected: Sequence[str]
    known: Sequence[str]
    file_name: str | None = None
    assignments: Mapping[str, str] = field(default_factory=dict)
    skip_unknown: bool = False

    @property
    def title(self) -> str:
        """The name by which the user knows the first selected series."""
        return self.file_name or self.selected[0]


@dataclass(frozen=True)
class MarkMatch:
    """`marks` by selected series. `unknown_names` require a decision by the user."""

    marks: dict[str, pd.DataFrame]
    unknown_names: list[str]
    notes: list[str]


def match_marks_file(
    source: Path | bytes,
    index: pd.Index,
    roles: SeriesRoles,
    targets: MarkTargets,
    read_options: Mapping[str, str | None],
    name_choice: str | None = None,
) -> MarkMatch:
    """Read `source` and match its marks. `unknown_names` are sorted by similarity to the title.

    Parameters
    ----------
    index : an index of the series' type, to which the marks' times are converted.
    name_choice : an unknown name that means the selected series, or one of the `_CHOICE` constants.
    """
    groups = read_marks(source, index, roles.names, **read_options)
    if len(targets.selected) == 1 and not groups:
        groups = {"": create_empty_marks(index)}  # clears the marks of a saved model
    if name_choice is not None:
        targets = _apply_name_choice(targets, groups, name_choice)
    match = match_marks(groups, targets)
    return replace(match, unknown_names=sort_by_similarity(match.unknown_names, targets.title))


def match_marks(groups: Mapping[str, pd.DataFrame], targets: MarkTargets) -> MarkMatch:
    """Assign each group from `read_marks` to the series that it names, and to no other."""
    if absent := [name for name in targets.assignments if name not in groups]:
        raise InputError(
            f"No marks are named {format_names(absent)}. Choose from {format_names(groups, 30)}."
        )
    if absent := [name for name in targets.assignments.values() if name not in targets.known]:
        raise InputError(
            f"There is no series {format_names(absent)}. Choose from "
            f"{format_names(targets.known, 30)}."
        )
    series_by_name = _resolve_names(list(groups), targets)
    frames: dict[str, list[pd.DataFrame]] = {series: [] for series in targets.selected}
    skipped = []
    for name, group in groups.items():
        if (series := series_by_name.get(name)) in frames:
            frames[series].append(group)
        elif len(group):
            skipped.append(name)
    # NAB lists many data files. Once each series has its entry, the rest are for other files.
    has_all_entries = all(frames.values())
    unknown_names = [
        name
        for name in skipped
        if not (name in series_by_name or (has_all_entries and DATA_FILE_EXTENSION.search(name)))
    ]
    skipped_count = format_count(sum(len(groups[name]) for name in skipped), "mark")
    return MarkMatch(
        {series: pd.concat(parts, ignore_index=True) for series, parts in frames.items() if parts},
        [] if targets.skip_unknown else unknown_names,
        [f"Skipped {skipped_count} on other series: {format_names(skipped)}."] if skipped else [],
    )


def sort_by_similarity(names: Iterable[str], reference: str) -> list[str]:
    """`names`, with the most similar to `reference` first."""
    return sorted(
        names, key=lambda name: -SequenceMatcher(None, name.lower(), reference.lower()).ratio()
    )


def _apply_name_choice(targets: MarkTargets, names: Iterable[str], choice: str) -> MarkTargets:
    """Assign the name `choice` to the one selected series, and skip the other unknown names."""
    chosen_names = [name for name in names if (name or UNNAMED_CHOICE) == choice]
    return replace(
        targets,
        assignments=dict.fromkeys(chosen_names, targets.selected[0]),
        skip_unknown=bool(chosen_names) or choice == NO_MATCH_CHOICE,
    )


def _resolve_names(names: list[str], targets: MarkTargets) -> dict[str, str]:
    """The series for each of `names` that refers to exactly one. Letter case is significant."""
    aliases = {series: series for series in targets.known}
    if targets.file_name:
        only_series = targets.selected[0]
        stem = DATA_FILE_EXTENSION.sub("", targets.file_name)
        aliases = dict.fromkeys([targets.file_name, stem], only_series) | aliases
    if names == [""] and len(targets.selected) == 1:
        aliases[""] = targets.selected[0]
    resolved = {name: aliases[name] for name in names if name in aliases} | {**targets.assignments}
    paths_by_series: dict[str, list[str]] = {}
    for name in names:
        candidates = {aliases[stem] for stem in _list_file_stems(name) if stem in aliases}
        if name not in resolved and len(candidates) == 1:
            paths_by_series.setdefault(candidates.pop(), []).append(name)
    named_series = set(resolved.values())
    return resolved | {
        paths[0]: series
        for series, paths in paths_by_series.items()
        if len(paths) == 1 and series not in named_series
    }


def _list_file_stems(path: str) -> list[str]:
    """'cloud/cpu.csv' gives 'cpu' and 'cloud_cpu'. A name that is no data file's gives none."""
    if not DATA_FILE_EXTENSION.search(path):
        return []
    parts = re.split(r"[/\\]", DATA_FILE_EXTENSION.sub("", path))
    return [parts[-1], _UPLOAD_PREFIX.sub("", parts[-1]), "_".join(parts[-2:])]
