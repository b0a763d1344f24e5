"""Column roles of a labelled table, and extraction of its features and classes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.cells import is_number, is_time
from ldaad_core.tables.inference.column_names import score_label_name
from ldaad_core.tables.messages import describe_excluded_columns, format_count
from ldaad_core.tables.roles.classes import extract_classes
from ldaad_core.tables.roles.devices import guess_time_and_device
from ldaad_core.tables.roles.probabilities import extract_probabilities
from ldaad_core.tables.roles.screening import get_exclusion_reason, has_label_leakage
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table


@dataclass(frozen=True)
class Roles:
    """The role of each column. `reasons` maps each excluded column to the reason.

    `group` is the device column. `probabilities` maps each column with the output of a user's own
    model to its class.

    Examples
    --------
    >>> Roles("label", ["size", "colour"]).features
    ('size', 'colour')
    """

    label: str
    features: tuple[str, ...]
    time: str | None = None
    group: str | None = None
    reasons: dict[str, str] = field(default_factory=dict)
    probabilities: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", tuple(self.features))


@dataclass(frozen=True, eq=False)
class LabelledData:
    """Features `X`, class names `y` (missing where blank) and metadata, a row for each table row.

    `devices`, `times` and `probabilities` are the `groups`, `times` and `pred_probs` of
    `LDAAD.fit`. `groups` is what an evaluation holds out: the devices or, without them, the times.

    Examples
    --------
    >>> from ldaad_core.tables.reader import read_table
    >>> table = read_table(b"size,label\\n1.5,ok\\n9.5,Fault\\n2.5,ok\\n8.5,FAULT\\n")
    >>> extract_labelled_data(table, guess_roles(table)).y.tolist()
    ['ok', 'Fault', 'ok', 'Fault']
    """

    X: pd.DataFrame
    y: pd.Series
    devices: pd.Series | None
    times: pd.Series | None
    notes: list[str]
    probabilities: pd.DataFrame | None = None

    @property
    def groups(self) -> pd.Series | None:
        return self.times if self.devices is None else self.devices


def guess_roles(
    table: Table,
    label: str | None = None,
    ignore: Iterable[str] = (),
    group: str | Literal[False] | None = None,
    time: str | Literal[False] | None = None,
    probabilities: Mapping[str, str] | None = None,
) -> Roles:
    """Infer the roles that are None; exclude ids, times, free text and label leakage.

    False for `group` or `time` leaves that role empty.
    """
    frame, ignored, probabilities = table.frame, list(ignore), dict(probabilities or {})
    assigned = [group or None, time or None, *probabilities]
    table.require_columns([label, *assigned, *ignored])
    label = label or _guess_label(frame, assigned=[*assigned, *ignored])
    unassigned = [name for name in frame if name not in (label, *assigned)]
    has_few_classes = _estimate_distinct_count(frame[label]) <= 10 * limits.MAX_CLASSES
    labels = extract_classes(table, label)[0] if has_few_classes else None
    if time is not False:
        candidates = [
            name
            for name in unassigned
            if name not in ignored and not name.startswith(RESULT_COLUMN_PREFIX)
        ]
        time, group = guess_time_and_device(
            frame, labels, candidates, time, group or None, guess_device=group is None
        )
    unassigned = [name for name in unassigned if name not in (group, time)]
    reasons = {}
    for name in unassigned:
        reason = "you chose to ignore it" if name in ignored else None
        reason = reason or get_exclusion_reason(name, frame[name])
        if not reason and labels is not None and has_label_leakage(name, frame[name], labels):
            reason = "it gives the label away"
        if reason:
            reasons[name] = reason
    features = tuple(name for name in unassigned if name not in reasons)
    return Roles(label, features, time or None, group or None, reasons, probabilities)


def describe_sequence_roles(roles: Roles) -> list[str]:
    """Return a sentence for each of the device and time columns that `roles` has."""
    columns = {"device": roles.group, "time": roles.time}
    return [f"The {role} column is {name!r}." for role, name in columns.items() if name]


def extract_labelled_data(table: Table, roles: Roles) -> LabelledData:
    """Return the features and classes that `roles` select; raise `InputError` if unusable."""
    table.require_columns([roles.label, roles.time, roles.group, *roles.features])
    features = [
        name
        for name in roles.features
        if name != roles.label and not name.startswith(RESULT_COLUMN_PREFIX)
    ]
    _check_class_count(roles.label, table.frame[roles.label], limit_factor=10)
    y, notes = extract_classes(table, roles.label)
    _check_class_count(roles.label, y, limit_factor=1)
    if y.nunique() < 2:
        contents = f"only the class {y.dropna().iloc[0]!r}" if y.notna().any() else "no labels"
        raise InputError(
            f"Column {roles.label!r} holds {contents}, and finding wrong labels takes at least two "
            "classes. Choose another label column."
        )
    exclusion_notes = describe_excluded_columns(roles.reasons, used_columns=features)
    probabilities = None
    if roles.probabilities:
        probabilities = extract_probabilities(table, roles.probabilities, y)
        features = features or list(roles.probabilities)
    if not features:
        advice = "Choose or add at least one column that describes the rows."
        raise InputError(
            " ".join(["No column is left as a feature.", *exclusion_notes[:10], advice])
        )
    if y.isna().any():
        notes.append(f"{format_count(int(y.isna().sum()), 'row')} without a label: not trained on.")
    X = table.frame[features]
    elapsed_seconds = {
        name: (X[name] - X[name].min()).dt.total_seconds() for name in X if is_time(X[name])
    }
    devices, times = (table.frame[name] if name else None for name in (roles.group, roles.time))
    if times is not None and not (is_time(times) or is_number(times) or times.dtype.kind == "m"):
        notes.append(f"Column {roles.time!r} holds text, not times, so it orders no rows.")
        devices, times = times if devices is None else devices, None
    return LabelledData(
        X.assign(**elapsed_seconds), y, devices, times, notes + exclusion_notes, probabilities
    )


def _estimate_distinct_count(column: pd.Series) -> int:
    """Count the distinct values in the first 100,000 rows."""
    return int(column.iloc[:100_000].nunique())


def _guess_label(frame: pd.DataFrame, assigned: list[str | None]) -> str:
    if {f"{RESULT_COLUMN_PREFIX}ticket", given := f"{RESULT_COLUMN_PREFIX}given"} <= set(frame):
        return given
    names = [
        name for name in frame if name not in assigned and not name.startswith(RESULT_COLUMN_PREFIX)
    ] or list(frame)

    def score_candidate(name: str) -> tuple[bool, int, bool, bool]:
        column = frame[name]
        max_class_count = min(limits.MAX_CLASSES, max(5, len(column) // 2))
        has_classes = 2 <= _estimate_distinct_count(column) <= max_class_count and not is_time(
            column
        )
        return has_classes, score_label_name(name), name == names[-1], column.dtype.kind in "Ob"

    return max(reversed(names), key=score_candidate)


def _check_class_count(name: str, column: pd.Series, limit_factor: int) -> None:
    class_count, row_count = (
        (_estimate_distinct_count(column) if limit_factor > 1 else column.nunique()),
        column.count(),
    )
    if (
        class_count > 2
        and class_count > 0.8 * min(row_count, 100_000)
        and (limit_factor == 1 or row_count > 1000)
    ):
        raise InputError(
            f"Column {name!r} has another value in nearly every row, so it is an id or a "
            "measurement, not a label. Choose the column that holds the classes."
        )
    if class_count > limits.MAX_CLASSES * limit_factor:
        raise InputError(
            f"Column {name!r} has more than the limit of {limits.MAX_CLASSES} classes. "
            "Choose another label column, or merge rare classes."
        )
