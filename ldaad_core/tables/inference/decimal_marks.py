"""Infers the decimal mark of a file and of its columns."""

import pandas as pd
import pyarrow as pa

from ldaad_core.errors import AmbiguousInput
from ldaad_core.tables.cells import TextArray, has_any_character, to_text_array
from ldaad_core.tables.inference.numbers import DecimalMarkEvidence, collect_decimal_evidence
from ldaad_core.tables.options import ReadConventions
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Guess, Table


def infer_decimal_marks(
    table: Table,
    text_columns: dict[str, TextArray],
    samples: dict[str, TextArray],
    explicit_mark: str | None,
    conventions: ReadConventions,
) -> dict[str, str]:
    """Return each column's decimal mark: the file's, unless only the other one parses it."""
    declared_names = {name for name, entry in table.declared_columns.items() if entry.kind}
    evidence = {
        name: _collect_column_evidence(table.cells[name], text_columns[name], samples[name])
        for name in text_columns
        if not name.startswith(RESULT_COLUMN_PREFIX) and name not in declared_names
    }
    column_marks = {
        name: max(column_evidence.votes, key=column_evidence.votes.__getitem__)
        for name, column_evidence in evidence.items()
        if any(column_evidence.votes.values())
    }
    # Floats that were parsed with the file's rows show their mark too.
    column_marks |= {
        name: mark
        for name, mark in table.decimal_marks.items()
        if (values := table.declared_columns[name].values) is not None and values.dtype.kind == "f"
    }
    inherited = None if explicit_mark else _inherit_decimal_mark(table, evidence, conventions)
    mark = explicit_mark or inherited or _infer_file_decimal_mark(table, evidence, column_marks)
    if not (
        explicit_mark
        or inherited
        or column_marks
        or any(entry.ambiguous_index is not None for entry in evidence.values())
    ):
        table.defaulted_options.add("decimal")
    table.guesses.append(Guess("decimal", mark, (".", ",")))
    marks = {name: mark if name in evidence else "." for name in text_columns}
    if inherited:
        marks |= {name: conventions.decimal_marks.get(name, mark) for name in evidence}
    for name in filter(evidence.__contains__, column_marks):
        if not evidence[name].votes[marks[name]]:
            marks[name] = column_marks[name]
            table.notes.append(
                f"Column {name!r} can only be read with decimal mark {column_marks[name]!r}."
            )
    return marks


def _collect_column_evidence(
    column: pd.Series, text: pa.Array, sample: pa.Array
) -> DecimalMarkEvidence:
    if column.dtype == object:  # Only text cells show a decimal mark.
        text_cells = column.map(lambda cell: cell if isinstance(cell, str) else None)
        return collect_decimal_evidence(to_text_array(text_cells.astype(object)))
    sample_evidence = collect_decimal_evidence(sample)
    if any(sample_evidence.votes.values()) or not has_any_character(text, ".,"):
        return sample_evidence
    return collect_decimal_evidence(text)


def _inherit_decimal_mark(
    table: Table, evidence: dict[str, DecimalMarkEvidence], conventions: ReadConventions
) -> str | None:
    """Return `conventions.decimal`, or None if there is none or a column contradicts it."""
    if conventions.decimal is None:
        return None
    expected = {name: conventions.decimal_marks.get(name, conventions.decimal) for name in evidence}
    votes = {
        name: column_evidence.votes
        for name, column_evidence in evidence.items()
        if any(column_evidence.votes.values())
    }
    if any(not counts[expected[name]] for name, counts in votes.items()):
        return None
    separator = table.get_option("separator")
    if not votes and len(table.header) > 1 and conventions.separator not in (None, separator):
        default_mark = _get_default_decimal_mark(table)
        for name, column_evidence in evidence.items():
            if (
                column_evidence.ambiguous_index is not None
                and column_evidence.ambiguous_mark == default_mark != expected[name]
            ):
                raise _make_ambiguous_decimal_error(table, name, column_evidence.ambiguous_index)
    return conventions.decimal


def _get_default_decimal_mark(table: Table) -> str:
    return "," if table.get_option("separator") == ";" else "."


def _make_ambiguous_decimal_error(table: Table, name: str, row_index: int) -> AmbiguousInput:
    return AmbiguousInput(
        f"{table.describe_cell(name, row_index)} could have three decimals or a "
        "thousands separator. Say which decimal mark the file uses.",
        option="decimal",
        choices=(".", ","),
    )


def _infer_file_decimal_mark(
    table: Table, evidence: dict[str, DecimalMarkEvidence], column_marks: dict[str, str]
) -> str:
    observed_marks = list(column_marks.values())
    if len(set(observed_marks)) == 1:
        return observed_marks[0]
    separator = table.get_option("separator")
    is_export = any(name.startswith(RESULT_COLUMN_PREFIX) for name in table.cells)
    is_machine_written = separator in (",", None) and not table.get_option("sheet")
    default_mark = _get_default_decimal_mark(table)
    for name, column_evidence in evidence.items():
        if name in column_marks or column_evidence.ambiguous_index is None:
            continue
        is_likely_grouping = column_evidence.has_integers and (is_export or not is_machine_written)
        if observed_marks or column_evidence.ambiguous_mark != default_mark or is_likely_grouping:
            raise _make_ambiguous_decimal_error(table, name, column_evidence.ambiguous_index)
    return max(".,", key=observed_marks.count) if observed_marks else default_mark
