"""Columns that hold the class probabilities of a user's own model."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.tables.cells import is_number
from ldaad_core.tables.inference.column_names import normalize_name
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.roles.classes import extract_classes, get_class_key
from ldaad_core.tables.table import Table


def guess_column_class(column: str, classes: Sequence[str]) -> str | None:
    """Return the one class that `column` names, or None. A longer name wins over its own part.

    Examples
    --------
    >>> [guess_column_class(name, ["fault", "no fault"]) for name in ("p_no_fault", "score")]
    ['no fault', None]
    """
    words = f" {normalize_name(column)} "
    matches = [name for name in classes if f" {normalize_name(name)} " in words]
    matches = [name for name in matches if name in column] if _has_ties(matches) else matches
    longest = max(matches, key=len, default=None)
    if longest is None or any(normalize_name(m) not in normalize_name(longest) for m in matches):
        return None
    # "p_not_fraud" names the class "fraud", yet holds its complement.
    other_words = set(words.split()) - set(normalize_name(longest).split())
    return None if other_words & {"no", "not", "non"} else longest


def parse_probability_columns(table: Table, label: str, arguments: Sequence[str]) -> dict[str, str]:
    """Map columns to classes. An argument is a column, a pattern such as `p_*`, or CLASS=COLUMN."""
    if not arguments:
        return {}
    table.require_columns([label])
    classes, classes_by_column = list(extract_classes(table, label)[0].dropna().unique()), {}
    for argument in arguments:
        class_name, separator, column = argument.partition("=")
        if separator and argument not in table.frame:
            classes_by_column[column] = class_name
            continue
        matches = [name for name in table.frame if name != label and fnmatchcase(name, argument)]
        columns = matches if matches and argument not in table.frame else [argument]
        table.require_columns(columns)
        for column in columns:
            if (guessed := guess_column_class(column, classes)) is None:
                raise InputError(
                    f"The name of column {column!r} does not tell which of the classes "
                    f"{format_names(classes)} it is for. Give it as CLASS={column}."
                )
            classes_by_column[column] = guessed
    return classes_by_column


def extract_probabilities(
    table: Table, classes_by_column: Mapping[str, str], labels: pd.Series
) -> pd.DataFrame:
    """Return a column for each class. With two classes, one column implies the other."""
    table.require_columns(classes_by_column)
    classes = {get_class_key(name): name for name in labels.dropna().unique()}
    probabilities = {}
    for column, spelling in classes_by_column.items():
        name = classes.get(get_class_key(spelling))
        if name is None or name in probabilities:
            raise InputError(
                f"Column {column!r} is given for the class {spelling!r}, which "
                f"{'has another column already' if name else 'no row is labelled with'}. "
                f"Choose one column for each of {format_names(classes.values())}."
            )
        probabilities[name] = _extract_probability_column(table, column, labels)
    missing = [name for name in classes.values() if name not in probabilities]
    if len(missing) == len(probabilities) == 1:
        probabilities[missing[0]] = 1 - next(iter(probabilities.values()))
    elif missing:
        raise InputError(
            f"No column of probabilities is chosen for {format_names(missing)}. "
            "Choose one for each class."
        )
    return pd.DataFrame(probabilities)


def _extract_probability_column(table: Table, column: str, labels: pd.Series) -> pd.Series:
    values = table.frame[column]
    if not is_number(values):
        raise InputError(f"Column {column!r} does not hold numbers, so it holds no probabilities.")
    values = values.astype(float)
    is_invalid = (~values.between(0, 1) & (values.notna() | labels.notna())).to_numpy()
    if is_invalid.any():
        row = int(is_invalid.argmax())
        value = "no value" if pd.isna(values.iloc[row]) else f"{values.iloc[row]:g}"
        raise InputError(
            f"Column {column!r} has {value} in row {table.file_rows[row]:,}. "
            "Each labelled row needs a probability from 0 to 1."
        )
    return values


def _has_ties(classes: list[str]) -> bool:
    """Whether two of `classes`, such as 1 and -1, differ only in punctuation."""
    return len(set(map(normalize_name, classes))) < len(classes)
