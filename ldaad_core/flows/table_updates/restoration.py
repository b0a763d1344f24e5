"""Builds the log entries that bring decisions from an export or another version onto a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import batched, groupby

import numpy as np
import pandas as pd

from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.review.decision_state import VERIFIED_STATUSES, DecisionState, RowStatus
from ldaad_core.tables.joining.row_matching import NO_ROW, RowMatch
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.roles.classes import get_class_key
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX, Table
from ldaad_core.tables.tickets.columns import get_cell_text
from ldaad_core.workspace.records import Decision, Verdict, generate_id
from ldaad_core.workspace.workspace import Workspace

EXPORTED_FIELDS = ("decision", "label", "given", "reviewer", "comment", "confidence")
IMPORT_SOURCE = "import"
# Far below the databases' limits on the parameters of one statement.
MAX_ACTIONS_PER_COMMIT = 10_000
# An export does not hold the two sides of a conflict, so such a row needs another opinion.
_VERDICTS: dict[str, Verdict] = {
    "accepted": "accept",
    "rejected": "reject",
    "relabelled": "relabel",
    "excluded": "exclude",
    "unsure": "unsure",
    "conflict": "unsure",
}


@dataclass(frozen=True, eq=False)
class Restoration:
    """The `entries` to append to a table's log. Counts are of rows.

    Attributes
    ----------
    known_count : rows whose decision the log has already.
    conflict_count : rows that `entries` put in conflict.
    unmatched : the decisions that cannot be restored, each with its row's key and the reason.
    """

    entries: list[Decision]
    restored_count: int
    known_count: int
    conflict_count: int
    unmatched: pd.DataFrame

    def describe(self) -> list[str]:
        lines = [f"Restored the review of {format_count(self.restored_count, 'row')}."]
        if self.known_count:
            lines.append(f"{format_count(self.known_count, 'row')} had that decision already.")
        if self.conflict_count:
            lines.append(describe_conflicts(self.conflict_count))
        if len(self.unmatched):
            lines.append(f"{format_count(len(self.unmatched), 'decision')} matched no row.")
        return lines


def describe_conflicts(count: int) -> str:
    return (
        f"On {format_count(count, 'row')} the new data and a decision disagree. Settle that on "
        "the Review page, under “Team”."
    )


def is_review_export(table: Table) -> bool:
    return all(RESULT_COLUMN_PREFIX + name in table.frame for name in EXPORTED_FIELDS[:3])


def read_exported_decisions(table: Table) -> pd.DataFrame:
    """`EXPORTED_FIELDS` as text, None where blank, by row index: the rows that people worked on.

    A final label that was edited in the file is a decision too. An automatic one is not.
    """
    columns = {
        name: get_cell_text(table, column) if column in table.frame else None
        for name in EXPORTED_FIELDS
        if (column := RESULT_COLUMN_PREFIX + name)
    }
    frame = pd.DataFrame(columns, dtype="str")
    decision = frame["decision"].str.lower()
    label_keys, given_keys = (convert_to_keys(frame[name]) for name in ("label", "given"))
    is_edited = frame["label"].notna() & (label_keys != given_keys) & (decision != "automatic")
    decision = decision.mask(decision == "automatic").mask(
        is_edited & ~decision.isin(["accepted"]), "relabelled"
    )
    frame = frame.assign(decision=decision)[decision.notna() | frame["comment"].notna()]
    return frame.astype(object).where(frame.notna(), None)


def plan_export_restoration(
    export: Table, filename: str, match: RowMatch, dataset: ReviewDataset, log: Sequence[Decision]
) -> Restoration:
    """Plan the entries for `dataset`, whose log is `log`. They supersede none of its decisions."""
    decisions, state = read_exported_decisions(export), replay_log(dataset, log)
    classes = {get_class_key(name): name for name in dataset.classes}
    entries: list[Decision] = []
    reasons, previous_labels, known_count = {}, {}, 0
    for index, name, label, given, reviewer, comment, confidence in decisions.itertuples():
        row, verdict = int(match.target_rows[index]), _VERDICTS.get(name)
        has_label = verdict in ("accept", "relabel") or (verdict == "reject" and given is not None)
        target_label = classes.get(get_class_key(label or "")) if has_label else None
        if row == NO_ROW:
            reasons[index] = get_unmatched_reason(match, index)
        elif name is not None and verdict is None:
            reasons[index] = f"{name!r} is not a decision"
        elif has_label and target_label is None:
            reasons[index] = f"{label or ''!r} is not a class of the table"
        if index in reasons:
            continue
        author, entry_count = reviewer or filename, len(entries)
        if verdict and not _has_decision(state, row, verdict, target_label):
            entry = Decision(row, verdict, generate_id(), author, target_label)
            entry = replace(entry, confidence=_parse_confidence(confidence), source=IMPORT_SOURCE)
            entries.append(align_verdict(entry, dataset))
            previous_labels[row] = given
        if comment and not _has_comment(state, row, comment):
            entries.append(
                Decision(row, "comment", generate_id(), author, None, comment, source=IMPORT_SOURCE)
            )
        known_count += len(entries) == entry_count
    restored_count = len(decisions) - len(reasons) - known_count
    objections, conflict_count = plan_objections(dataset, log, entries, previous_labels, filename)
    unmatched = list_unmatched(export, match, decisions, reasons)
    return Restoration(
        [*entries, *objections], restored_count, known_count, conflict_count, unmatched
    )


def plan_objections(
    dataset: ReviewDataset,
    log: Sequence[Decision],
    entries: Sequence[Decision],
    previous_labels: dict[int, str | None],
    filename: str,
) -> tuple[list[Decision], int]:
    """Return entries that make a conflict where a new given label contradicts a decision.

    `previous_labels` has the given label, by row, that each decision was made on. The count is of
    the rows that are newly in conflict once `entries` and the result follow `log`.
    """
    state = replay_log(dataset, log)
    conflict_count = state.status_counts[RowStatus.CONFLICT]
    state.add_entries(number_entries(entries, len(log)))
    conflict_count = max(state.status_counts[RowStatus.CONFLICT] - conflict_count, 0)
    objections = []
    for row, previous_label in previous_labels.items():
        code = dataset.given[row]
        is_decided = state.status[row] in (*VERIFIED_STATUSES, RowStatus.EXCLUDED)
        if code < 0 or not is_decided or state.final[row] == code:
            continue
        if get_class_key(previous_label or "") != get_class_key(label := dataset.classes[code]):
            author = f"file {filename}"
            objections.append(
                Decision(row, "reject", generate_id(), author, label, source=IMPORT_SOURCE)
            )
    return objections, conflict_count + len(objections)


def align_verdict(entry: Decision, dataset: ReviewDataset) -> Decision:
    """Return `entry` with the verdict that its label means for the row's present given label."""
    if entry.label is None:
        return entry
    code = dataset.given[entry.row]
    if code >= 0 and dataset.classes[code] == entry.label:
        return replace(entry, verdict="reject")
    return replace(entry, verdict="relabel") if entry.verdict == "reject" else entry


def replay_log(dataset: ReviewDataset, log: Iterable[Decision]) -> DecisionState:
    state = DecisionState(dataset.classes, dataset.given)
    state.add_entries(log)
    return state


def number_entries(entries: Iterable[Decision], log_length: int) -> list[Decision]:
    """`entries` with the `sequence` that they get after `log_length` stored entries."""
    return [replace(entry, sequence=index) for index, entry in enumerate(entries, log_length + 1)]


def store_entries(workspace: Workspace, dataset_id: str, entries: Sequence[Decision]) -> None:
    actions = (list(group) for _, group in groupby(entries, key=lambda entry: entry.action))
    for batch in batched(actions, MAX_ACTIONS_PER_COMMIT, strict=False):
        workspace.decisions.append(dataset_id, [entry for action in batch for entry in action])


def get_unmatched_reason(match: RowMatch, index: int) -> str:
    if match.is_ambiguous[index]:
        return "its key is blank or not unique" if match.key_columns else "it has identical rows"
    return "no row has its key" if match.key_columns else "no row has its values"


def list_unmatched(
    source: Table, match: RowMatch, decisions: pd.DataFrame, reasons: dict[int, str]
) -> pd.DataFrame:
    """The `decisions` of the `source` rows in `reasons`, with each row's number and key."""
    rows = np.array(sorted(reasons), int)
    fields = decisions.loc[rows, ["decision", "label", "reviewer", "comment"]]
    fields = fields.assign(reason=[reasons[row] for row in rows.tolist()]).astype("str")
    numbers = pd.DataFrame({"row": source.file_rows[rows]}, rows)
    keys = source.cells[list(match.key_columns)].iloc[rows]
    keys = keys.rename(columns={name: f"{name} (key)" for name in ("row", *fields)})
    return pd.concat([numbers, keys, fields], axis=1).reset_index(drop=True)


def convert_to_keys(labels: pd.Series) -> pd.Series:
    """The class key of each label; "" where it is missing."""
    keys = {label: get_class_key(label) for label in labels.dropna().unique()}
    return labels.map(keys).astype("str").fillna("")


def _has_decision(state: DecisionState, row: int, verdict: Verdict, label: str | None) -> bool:
    """Undone and superseded entries count, so that an old export does not revive them."""
    return any(
        entry.verdict not in ("undo", "comment")
        and (verdict == "unsure" or (entry.label == label if label else entry.verdict == verdict))
        for entry in state.entries_by_row.get(row, [])
    )


def _has_comment(state: DecisionState, row: int, text: str) -> bool:
    """An export joins a row's comments with semicolons."""
    comments = "; ".join(entry.comment for entry in state.entries_by_row.get(row, []))
    return all(part.strip() in comments for part in text.split(";"))


def _parse_confidence(cell: str | None) -> float | None:
    value = pd.to_numeric((cell or "").replace(",", "."), errors="coerce")
    return float(value) if 0 <= value <= 1 else None
