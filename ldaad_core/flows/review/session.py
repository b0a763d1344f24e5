"""The review of one cleaning run: leases cards, and validates and stores decisions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from msgspec import structs

from ldaad_core.errors import InputError
from ldaad_core.flows.review import queues
from ldaad_core.flows.review.cards import CardBuilder
from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.decision_state import VERIFIED_STATUSES, RowStatus
from ldaad_core.flows.review.duplicates import DuplicateIndex
from ldaad_core.flows.review.event_cards import EventCardBuilder
from ldaad_core.flows.review.events import (
    EventDecision,
    EventIndex,
    get_origin,
    is_event_entry,
    list_action_rows,
)
from ldaad_core.flows.review.leases import RowLeases
from ldaad_core.flows.review.protocol import Card, CommentView, HistoryStep, QueueName, UndoHistory
from ldaad_core.flows.review.ranking import QueueRanker
from ldaad_core.flows.review.samples import ReviewSamples
from ldaad_core.flows.review.undo import build_undo_stacks, require_ownership
from ldaad_core.labels.preprocessing.feature_space import FeatureSpace
from ldaad_core.tables.messages import format_count
from ldaad_core.workspace.records import Decision, generate_id, get_timestamp

MAX_RECENT_DECISIONS = 50
MAX_HISTORY_STEPS = 30


@dataclass(frozen=True)
class ReviewCounts:
    """Row counts. `recent_hits` has whether each recent queue decision corrected a label."""

    decided: int
    corrected: int
    conflicts: int
    pending: int
    recent_hits: list[bool]


class ReviewSession:
    """Shared by all reviewers of `result`. `ReviewRegistry.open_session` creates it."""

    def __init__(self, context: ReviewContext, result: CleaningResult, leases: RowLeases) -> None:
        self.context, self.result, self._leases = context, result, leases
        self.dataset, self.state, self.lock = context.dataset, context.state, context.lock
        dataset = self.dataset
        space = self._space = FeatureSpace(dataset.data.X, dataset.given)
        self.ranker = QueueRanker(result, space, self.state, self.lock)
        self.card_builder = CardBuilder(dataset, result, space)
        self.duplicates = DuplicateIndex(result.duplicate_groups, len(dataset.classes), self.state)
        self.events = EventIndex(result.events, self.state)
        self.samples = ReviewSamples(context, result)

    @cached_property
    def event_card_builder(self) -> EventCardBuilder:
        return EventCardBuilder(self.dataset, self.result, self._space, self.state)

    def lease_cards(
        self, reviewer_id: str, author: str, queue_name: QueueName, groups_events: bool = False
    ) -> tuple[list[Card], int]:
        """Return the reviewer's next cards, and the count of pending rows in `queue_name`.

        With `groups_events`, the main queue has one card for each suspect event.
        """
        with self.lock:
            self.ranker.refit_if_stale()
            if queue_name == "queue":
                events = self.events if groups_events else None
                pending = queues.find_queue_cards(self.state, self.ranker, events)
            elif queue_name == "second":
                pending = queues.find_second_opinion_cards(self.state, author)
            else:
                rows = self.samples.list_pending_rows(queue_name)
                pending = queues.find_sample_cards(queue_name, rows)
            leased = self._leases.acquire_cards(reviewer_id, pending, self.duplicates.groups)
            return self._build_cards(list(leased.items()), queue_name), pending.row_count

    def build_history(self, author: str, queue_name: QueueName, client_id: str = "") -> UndoHistory:
        """The top MAX_HISTORY_STEPS of the reviewer's undo and redo stacks for `queue_name`."""
        with self.lock:
            stacks = build_undo_stacks(self.state, author, client_id, queue_name)
            undo_entries = stacks.redoable[-MAX_HISTORY_STEPS:]
            undone_entries = [self.state.list_undone_entries(entry)[0] for entry in undo_entries]
            undone_steps = self._build_steps(undone_entries, queue_name)
            return UndoHistory(
                undoable=self._build_steps(stacks.undoable[-MAX_HISTORY_STEPS:], queue_name),
                redoable=[
                    structs.replace(step, undo_action=entry.action)
                    for step, entry in zip(undone_steps, undo_entries, strict=True)
                ],
            )

    def record_decisions(
        self,
        decisions: Iterable[Decision | EventDecision],
        on_invalid: Callable[[Decision, InputError], None] | None = None,
    ) -> None:
        """Store `decisions` in order, each on the rows of its event or the duplicates of its row.

        An invalid decision is passed to `on_invalid` and skipped. Without `on_invalid` it raises
        `InputError`, and nothing is stored.
        """
        unsaved: dict[str, list[Decision]] = {}
        with self.lock:
            for item in decisions:
                decision = item.decision if isinstance(item, EventDecision) else item
                try:
                    if decision.action not in self.state.entries_by_action:
                        unsaved[decision.action] = self._expand_decision(item, unsaved)
                except InputError as error:
                    if on_invalid is None:
                        raise
                    on_invalid(decision, error)
        self.context.save_entries([entry for entries in unsaved.values() for entry in entries])

    def record_bulk_decision(self, rows: np.ndarray, template: Decision) -> None:
        """Store `template` on `rows` as one action. "accept" sets each row's own alternative."""
        result, classes, entries = self.result, self.dataset.classes, []
        is_accept = template.verdict == "accept"
        for row in rows.tolist():
            label = classes[result.alternative[row]] if is_accept else template.label
            confidence = float(result.alternative_confidence[row])
            entry = replace(template, row=row, label=label, confidence=confidence)
            entries.append(self._validate_entry(entry))
        self.context.save_entries(entries)

    def undo_action(self, entries: Sequence[Decision], author: str, client_id: str = "") -> None:
        """Revert the action of `entries`. Raises `InputError` if it is another reviewer's."""
        if entries:
            row, undoes, action = entries[0].row, entries[0].action, generate_id()
            tab_id = f"{client_id}/{action}"
            self.record_decisions(
                [Decision(row, "undo", action, author, desk=tab_id, undoes=undoes)]
            )

    def redo_action(self, undo_entry: Decision) -> None:
        """Store the reverted action again. It keeps `seen`, so it supersedes no newer decision."""
        action, created = generate_id(), get_timestamp()
        self.context.save_entries(
            [
                replace(entry, action=action, undoes=undo_entry.action, created=created)
                for entry in self.state.list_undone_entries(undo_entry)
            ]
        )

    def count_progress(self) -> ReviewCounts:
        with self.lock:
            counts, status = self.state.status_counts, self.state.status
            hits = (
                bool(status[entry.row] == RowStatus.RELABELLED)
                for entry in self.state.iterate_primary_entries()
                if get_origin(entry) == "queue" and status[entry.row] in VERIFIED_STATUSES
            )
            return ReviewCounts(
                decided=len(status) - counts[RowStatus.OPEN],
                corrected=counts[RowStatus.RELABELLED],
                conflicts=counts[RowStatus.CONFLICT],
                pending=self.ranker.count_remaining(),
                recent_hits=list(islice(hits, MAX_RECENT_DECISIONS)),
            )

    def _build_cards(
        self, subjects: list[tuple[int, np.ndarray | None]], queue_name: QueueName
    ) -> list[Card]:
        """Each of `subjects` is a row, with all rows of its event or None for a row card."""
        p_wrong, is_blind = self.ranker.ranking.p_wrong, queue_name == "second"
        single_rows = [row for row, event_rows in subjects if event_rows is None]
        row_cards, cards = iter(self.card_builder.build_cards(single_rows, p_wrong)), []
        for row, event_rows in subjects:
            if event_rows is None:
                card = self._extend_caption(next(row_cards), is_blind)
            else:
                card = self.event_card_builder.build_card(row, event_rows, p_wrong, is_blind)
            if not is_blind:  # A second opinion keeps `seen` at 0, so it supersedes no decision.
                comments = self._list_comments([row] if event_rows is None else event_rows.tolist())
                card = structs.replace(card, seen=len(self.state.entries), comments=comments)
            cards.append(card)
        return cards

    def _extend_caption(self, card: Card, is_blind: bool) -> Card:
        caption = card.caption
        if duplicate_count := len(self.duplicates.find_duplicates(card.row)):
            caption += f" · decided with {format_count(duplicate_count, 'identical row')}"
        effective = [] if is_blind else self.state.list_effective_decisions(card.row)
        if effective and all(entry.source == "bulk" for entry in effective):
            caption += " · your answer replaces a bulk decision"
        return structs.replace(card, caption=caption)

    def _list_comments(self, rows: list[int]) -> list[CommentView]:
        state = self.state
        revisions = {
            entry.action: entry
            for row in state.commented_rows.intersection(rows)
            for entry in state.list_comment_revisions(row)
        }
        return [
            CommentView(entry.action, state.get_comment_id(entry), entry.author, entry.comment)
            for entry in sorted(revisions.values(), key=lambda entry: entry.sequence)
        ]

    def _build_steps(self, entries: list[Decision], queue_name: QueueName) -> list[HistoryStep]:
        subjects = [
            (entry.row, list_action_rows(self.state, entry) if is_event_entry(entry) else None)
            for entry in entries
        ]
        cards = self._build_cards(subjects, queue_name)
        steps = []
        for card, entry in zip(cards, entries, strict=True):
            # With the entry's `seen` and tab id, a new decision supersedes it and no colleague's.
            seen = entry.seen if entry.desk else entry.sequence
            card = structs.replace(card, seen=seen, tab_id=entry.desk)
            comment_id = self.state.get_comment_id(entry) if entry.verdict == "comment" else None
            steps.append(HistoryStep(card, entry, comment_id=comment_id))
        return steps

    def _expand_decision(
        self, item: Decision | EventDecision, unsaved: dict[str, list[Decision]]
    ) -> list[Decision]:
        """Return one log entry for each affected row. An undo may refer to `unsaved` actions."""
        decision = self._validate_entry(item.decision if isinstance(item, EventDecision) else item)
        targets = unsaved.get(decision.undoes or "") or self.state.list_undone_entries(decision)
        if decision.verdict == "undo":
            require_ownership(decision, targets)
            return [replace(decision, row=entry.row) for entry in targets]
        if decision.verdict == "comment" and targets:
            if targets[0].author != decision.author:
                raise InputError("Only the author of a comment can edit or remove it.")
            if len(targets) == 1:
                return [replace(decision, row=targets[0].row)]
            rows = np.array([entry.row for entry in targets])
            return EventDecision(replace(decision, row=targets[0].row), rows).list_entries()
        if isinstance(item, EventDecision):
            given = self.dataset.given
            if decision.row not in item.rows or (given[item.rows] != given[decision.row]).any():
                raise InputError("`rows` must include `row`, and all must have its given label.")
            return EventDecision(decision, item.rows).list_entries()
        if decision.verdict == "comment":
            return [decision]
        duplicate_rows = self.duplicates.find_duplicates(decision.row).tolist()
        return [decision, *(replace(decision, row=row) for row in duplicate_rows)]

    def _validate_entry(self, entry: Decision) -> Decision:
        """Return `entry` with consistent fields. A relabel to the given label is a "reject"."""
        classes, given = self.dataset.classes, self.dataset.given
        if not 0 <= entry.row < len(given):
            raise InputError(f"`row` is {entry.row}, but the table has {len(given):,} rows.")
        if entry.verdict in ("accept", "relabel"):
            if entry.label not in classes:
                raise InputError(f"`label` is {entry.label!r}, which is not a class of this table.")
            is_given = given[entry.row] >= 0 and entry.label == classes[given[entry.row]]
            is_rejection = is_given and entry.verdict == "relabel"
            return replace(entry, verdict="reject") if is_rejection else entry
        confirms_label = entry.verdict == "reject" and given[entry.row] >= 0
        return replace(entry, label=classes[given[entry.row]] if confirms_label else None)
