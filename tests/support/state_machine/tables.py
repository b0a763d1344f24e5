"""The rules and the invariant for reviewing tables."""

from dataclasses import dataclass, field, replace

import numpy as np
from hypothesis import strategies as st
from hypothesis.stateful import (
    invariant,
)

from harness.alarms import encode_csv
from harness.tables import CLASSES, simulate_noisy_table
from ldaad_core.flows.review.bulk import prepare_bulk_decision
from ldaad_core.flows.review.card_sync import CardClient, sync_card
from ldaad_core.flows.review.exports import build_outcomes
from ldaad_core.flows.review.protocol import CardRequest
from ldaad_core.flows.review.row_ranges import encode_rows
from ldaad_core.flows.review.run_records import CleaningOptions
from ldaad_core.flows.review.undo import build_undo_stacks
from ldaad_core.flows.table_updates.appends import commit_append, preview_append
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.labels.estimator import LDAAD
from ldaad_core.workspace.records import generate_id
from tests.support.expected_state import Action
from tests.support.state_machine.base import (
    AUTHORS,
    BaseMachine,
    authors,
    declare_rule,
    get_colleague,
    indices,
    select_option,
)

CLEANING_OPTIONS = CleaningOptions(detector="lof", n_folds=2, n_repeats=1)
TABLES = {
    name: simulate_noisy_table(90, noise=0.15, seed=seed)[0]
    for seed, name in enumerate(["north.csv", "south.csv"])
}
APPENDED_ROWS = simulate_noisy_table(100, seed=9)[0][90:]
FITTED_CLEANERS = {}

labels = st.sampled_from(CLASSES.tolist())


class MemoizedCleaner(LDAAD):
    """A rerun gets the attributes of the first fit on the same `X`, whatever its labels are."""

    def fit(self, X, *arguments, **options):
        key = encode_csv(X)
        if key not in FITTED_CLEANERS:
            FITTED_CLEANERS[key] = super().fit(X, *arguments, **options)
        vars(self).update(vars(FITTED_CLEANERS[key]))
        return self


@dataclass
class ReviewTab:
    """A user's Review page. Its session and cards become outdated when another user acts."""

    session: object = None
    cards: list = field(default_factory=list)
    displayed_count: int = 0


class TableMachine(BaseMachine):
    def list_tables(self):
        tracked = self.datasets.values()
        return [dataset for dataset in tracked if dataset.is_table and dataset.has_run]

    def list_unextended_tables(self):
        """One append for each table, because each distinct table costs a fit."""
        list_uploads = self.workspace.datasets.list_uploads
        return [table for table in self.list_tables() if len(list_uploads(table.record.id)) == 1]

    def list_table_stacks(self, stacks_name):
        """Return each (table, author) whose stack in the attribute `stacks_name` is not empty."""
        return [
            (table, author)
            for table in self.list_tables()
            for author in AUTHORS
            if getattr(table.expected, stacks_name)[author]
        ]

    def sync_tab(self, table, author, queue_name="queue", commands=()):
        """Send `commands` from the author's tab, which reloads its session if that is outdated."""
        tab = table.tabs.setdefault((author, queue_name), ReviewTab())
        client = CardClient(author, "", author, author, queue_name, is_visible=True)
        request = CardRequest(f"{table.record.id}:", list(commands))
        view = tab.session and sync_card(self.registry, tab.session, client, request)
        if view is None:
            tab.session = self.registry.open_session(table.record)
            view = sync_card(self.registry, tab.session, client, request)
        tab.cards, tab.displayed_count = view.cards, len(table.expected.actions)
        return view

    def build_card_command(self, table, author, row, verdict, **fields):
        reading_key = self.registry.open_context(table.record).dataset.reading_key
        command = {"row": row, "verdict": verdict, "action": generate_id(), "author": author}
        return command | {"reading": reading_key, "desk": f"{author}/tab"} | fields

    @declare_rule(
        list_tables,
        author=authors,
        index=indices,
        verdict=st.sampled_from(["accept", "reject", "relabel", "exclude"]),
        label=labels,
    )
    def decide_card(self, author, index, verdict, label):
        """Decide the first card that the tab displays: of the audit, while that has open rows."""
        table = select_option(self.list_tables(), index)
        queue_name = "audit" if table.expected.list_pending_audit_rows() else "queue"
        tab = table.tabs.setdefault((author, queue_name), ReviewTab())
        if not (tab.cards or self.sync_tab(table, author, queue_name).cards):
            return
        card, displayed_count = tab.cards[0], tab.displayed_count
        assert card.given == table.expected.given_labels[card.row]
        label = {"accept": card.alternative, "reject": card.given, "relabel": label}.get(verdict)
        command = self.build_card_command(
            table, author, card.row, verdict, label=label, seen=card.seen, source=queue_name
        )
        table.expected.add_action(
            Action(command["action"], author, {card.row: label}, displayed_count, queue_name)
        )
        self.store_command(table, author, command)

    @declare_rule(list_tables, author=authors, index=indices, label=st.none() | labels)
    def decide_event(self, author, index, label):
        """Decide the displayed row together with the next rows that have its given label."""
        table = select_option(self.list_tables(), index)
        tab = table.tabs.setdefault((author, "queue"), ReviewTab())
        if not (tab.cards or self.sync_tab(table, author).cards):
            return
        card, given_labels = tab.cards[0], table.expected.given_labels
        rows = [
            row for row in range(card.row, len(given_labels)) if given_labels[row] == card.given
        ]
        fields = {"label": label, "seen": card.seen, "rows": encode_rows(rows[:4])}
        verdict = "relabel" if label else "exclude"
        command = self.build_card_command(table, author, card.row, verdict, **fields)
        effects = dict.fromkeys(rows[:4], label)
        table.expected.add_action(
            Action(command["action"], author, effects, tab.displayed_count, "queue")
        )
        self.store_command(table, author, command)

    @declare_rule(list_tables, author=authors, index=indices, label=st.none() | labels)
    def decide_in_bulk(self, author, index, label):
        """Include the rows that the tabs display, so that later decisions conflict."""
        table = select_option(self.list_tables(), index)
        displayed_rows = {tab.cards[0].row for tab in table.tabs.values() if tab.cards}
        rows = sorted({index, index + 1} | displayed_rows)
        session, verdict = (
            self.registry.open_session(table.record),
            "relabel" if label else "exclude",
        )
        decision = prepare_bulk_decision(session, np.array(rows), verdict, author, author)
        session.record_bulk_decision(decision.rows, replace(decision.template, label=label))
        effects, displayed_count = dict.fromkeys(rows, label), len(table.expected.actions)
        table.expected.add_action(
            Action(decision.template.action, author, effects, displayed_count, "bulk")
        )

    @declare_rule(list_unextended_tables, index=indices)
    def append_table_rows(self, index):
        """Open tabs keep their cards, and the last run has no result for the new rows."""
        table = select_option(self.list_unextended_tables(), index)
        file = SourceFile("next-week.csv", encode_csv(APPENDED_ROWS))
        commit_append(self.workspace, preview_append(self.registry, table.record, [file]))
        table.expected.given_labels += APPENDED_ROWS["label"].tolist()
        table.expected.audit_rows = []

    @declare_rule(list_tables, author=authors, index=indices)
    def start_audit(self, author, index):
        table = select_option(self.list_tables(), index)
        samples = self.registry.open_session(table.record).samples
        samples.start_audit(3, author, seed=index)
        table.expected.audit_rows = samples.find_latest("audit").rows
        assert len(set(table.expected.audit_rows)) == 3
        assert not any(map(table.expected.list_decisions, table.expected.audit_rows))

    @declare_rule(lambda machine: machine.list_table_stacks("undo_stacks"), index=indices)
    def undo_decision(self, index):
        table, author = select_option(self.list_table_stacks("undo_stacks"), index)
        session = self.registry.open_session(table.record)
        entry = build_undo_stacks(session.state, author, author).undoable[-1]
        session.undo_action([entry], author, author)
        table.expected.undo_action(author)

    @declare_rule(lambda machine: machine.list_table_stacks("redo_stacks"), index=indices)
    def redo_decision(self, index):
        table, author = select_option(self.list_table_stacks("redo_stacks"), index)
        session = self.registry.open_session(table.record)
        session.redo_action(build_undo_stacks(session.state, author, author).redoable[-1])
        table.expected.redo_action(author, session.state.entries[-1].action)

    @declare_rule(lambda machine: machine.list_table_stacks("undo_stacks"), index=indices)
    def undo_colleagues_decision(self, index):
        table, owner = select_option(self.list_table_stacks("undo_stacks"), index)
        action, author = table.expected.undo_stacks[owner][-1], get_colleague(owner)
        row = next(iter(action.effects))
        command = self.build_card_command(table, author, row, "undo", undoes=action.id)
        assert not self.send_command(table, author, command)

    @invariant()
    def check_tables(self):
        for table in self.list_tables():
            expected, session = table.expected, self.registry.open_session(table.record)
            entries = self.workspace.decisions.read(table.record.id)
            assert [
                (entry.action, entry.author, entry.row, entry.label)
                for entry in entries
                if entry.verdict != "undo"
            ] == [
                (action.id, action.author, row, label)
                for action in expected.actions
                for row, label in action.effects.items()
            ]
            assert {entry.undoes for entry in entries if entry.verdict == "undo"} == (
                expected.undone_ids
            )
            outcomes, classes = build_outcomes(session.context, None), session.dataset.classes
            final_labels = [classes[code] if code >= 0 else None for code in outcomes["label"]]
            assert list(zip(final_labels, outcomes["decision"] == "conflict", strict=True)) == [
                expected.compute_outcome(row) for row in range(len(expected.given_labels))
            ]
            assert session.samples.list_pending_rows("audit") == expected.list_pending_audit_rows()
