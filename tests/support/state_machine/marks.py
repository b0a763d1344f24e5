"""The rules for a fleet's marks."""

from collections import Counter

import pandas as pd
from hypothesis import strategies as st
from msgspec import to_builtins

from harness.alarms import encode_csv
from ldaad_core.flows.alarms.actions.undo import UndoHistory
from ldaad_core.flows.alarms.exchange.mark_import import import_marks
from ldaad_core.flows.alarms.fleet.copies import copy_marks
from ldaad_core.flows.alarms.fleet.planned_windows import add_planned_window, remove_planned_window
from ldaad_core.flows.alarms.history import load_series
from ldaad_core.flows.alarms.marks import MarkContent
from ldaad_core.flows.alarms.runs.schema import (
    PREVIEW_KIND,
    PreviewOptions,
    PreviewSummary,
    SeriesPreview,
    decode_preview_run,
)
from ldaad_core.workspace.records import generate_id
from tests.support.expected_state import Action
from tests.support.state_machine.base import (
    AUTHORS,
    authors,
    declare_rule,
    get_colleague,
    indices,
    select_option,
)
from tests.support.state_machine.fleet import (
    SERIES_NAMES,
    TIMES,
    FleetMachine,
)

mark_kinds = st.sampled_from(["false_alarm", "incident", "new_normal"])
scopes = st.sampled_from(["once", "schedule", "always"])


def select_mark(expected, index, kind):
    """Return a mark of two rows near the series' end, which may be in an appended file."""
    times = expected.compute_values().index
    return times[-index - 2], times[-index - 1], kind, "auto"


def build_series_command(name, command_type, **fields):
    return {"type": command_type, "action": generate_id(), "series": name, **fields}


def build_mark_command(name, start, end, kind):
    return build_series_command(name, "mark", kind=kind, spans=[[str(start.value), str(end.value)]])


class MarkMachine(FleetMachine):
    def list_series_stacks(self, stacks_name):
        """Return each (series name, author) whose stack in `stacks_name` is not empty."""
        fleet = self.find_fleet()
        return [
            (name, author)
            for name in SERIES_NAMES
            for author in AUTHORS
            if fleet and getattr(fleet.expected[name], stacks_name)[author]
        ]

    def list_members(self, action):
        """Return each (expected series, action) that is undone together with `action`."""
        return [
            (expected, other)
            for expected in self.find_fleet().expected.values()
            for other in expected.actions
            if other == action or (action.source and other.source == action.source)
        ]

    def list_own_false_alarms(self):
        """Return each (series name, mark, author) that no group action wrote, and is unique."""
        fleet, options = self.find_fleet(), []
        for name, expected in fleet.expected.items() if fleet else ():
            spans = Counter(
                mark[:3] for action in expected.actions if action.source for mark in action.effects
            )
            spans.update(mark[:3] for mark in expected.count_marks().elements())
            options += [
                (name, mark[:4], mark[4])
                for mark in expected.count_marks()
                if mark[2] == "false_alarm" and spans[mark[:3]] == 1
            ]
        return options

    def list_planned_windows(self):
        fleet = self.find_fleet()
        marks = fleet.expected[SERIES_NAMES[0]].count_marks() if fleet else []
        return [mark for mark in marks if mark[0] > TIMES[-1]]

    def record_group_action(self, author, effects_by_name, removed_marks=()):
        fleet, group_key = self.find_fleet(), generate_id()
        for name, effects in effects_by_name.items():
            if effects or removed_marks:
                action_id = self.workspace.series_actions.read(fleet.record.id, name)[-1].action
                action = Action(action_id, author, effects, 0, group_key, removed_marks)
                fleet.expected[name].add_action(action)

    def select_missing_marks(self, mark):
        """Return `[mark]` for each series that has no mark with its span and kind; else `[]`."""
        return {
            name: [mark] * all(other[:3] != mark[:3] for other in expected.count_marks())
            for name, expected in self.find_fleet().expected.items()
        }

    def find_series_target(self, name, author, direction):
        series = load_series(self.workspace, self.find_fleet().record.id, name)
        return UndoHistory(series).find_next_action(direction, author).action

    @declare_rule(FleetMachine.find_fleet, author=authors, index=indices, kind=mark_kinds)
    def add_mark(self, author, index, kind):
        """A mark that equals one of the same author changes nothing."""
        fleet, name = self.find_fleet(), select_option(SERIES_NAMES, index)
        expected = fleet.expected[name]
        mark = select_mark(expected, index, kind)
        command = build_mark_command(name, *mark[:3])
        self.store_command(fleet, author, command)
        if (*mark[:3], author) not in {(*other[:3], other[4]) for other in expected.count_marks()}:
            expected.add_action(Action(command["action"], author, [mark]))

    @declare_rule(FleetMachine.find_fleet, author=authors, index=indices, kind=mark_kinds)
    def import_marks_file(self, author, index, kind):
        """The file has marks for both series. Only the open series' new marks are added."""
        fleet, name = self.find_fleet(), select_option(SERIES_NAMES, index)
        expected = fleet.expected[name]
        marks = [select_mark(expected, index + offset, kind) for offset in (0, 2)]
        rows = [(*mark[:3], name) for mark in marks]
        rows.append((TIMES[0], TIMES[1], kind, select_option(SERIES_NAMES, index + 1)))
        content = encode_csv(pd.DataFrame(rows, columns=["start", "end", "kind", "series"]))
        import_marks(self.workspace, fleet.record, name, content, author)
        existing_marks = {mark[:3] for mark in expected.count_marks()}
        if new_marks := [mark for mark in marks if mark[:3] not in existing_marks]:
            action_id = self.workspace.series_actions.read(fleet.record.id, name)[-1].action
            expected.add_action(Action(action_id, author, new_marks))

    @declare_rule(list_own_false_alarms, index=indices, scope=scopes)
    def change_scope(self, index, scope):
        """A mark in a removed file ends after the data, so with "once" it is a planned window."""
        name, mark, author = select_option(self.list_own_false_alarms(), index)
        fleet = self.find_fleet()
        series = load_series(self.workspace, fleet.record.id, name)
        span = (mark[0].value, mark[1].value)
        ids = [
            other.id
            for other in series.list_marks("false_alarm")
            if (other.start, other.end) == span
        ]
        command = build_series_command(name, "scope", ids=ids, scope=scope)
        if mark[3] == "once" and mark[1] > fleet.expected[name].compute_values().index[-1]:
            assert not self.send_command(fleet, author, command)
            return
        self.store_command(fleet, author, command)
        if scope != mark[3]:
            action = Action(command["action"], author, [(*mark[:3], scope)], removed_marks=(mark,))
            fleet.expected[name].add_action(action)

    @declare_rule(FleetMachine.find_fleet, author=authors, index=indices, scope=scopes)
    def import_fleet_marks(self, author, index, scope):
        fleet = self.find_fleet()
        mark = (*select_mark(fleet.expected[SERIES_NAMES[0]], index, "false_alarm")[:3], scope)
        rows = [(*mark, name) for name in SERIES_NAMES]
        frame = pd.DataFrame(rows, columns=["start", "end", "kind", "scope", "series"])
        effects = self.select_missing_marks(mark)
        import_marks(self.workspace, fleet.record, None, encode_csv(frame), author)
        self.record_group_action(author, effects)

    @declare_rule(FleetMachine.find_fleet, author=authors, index=indices, scope=scopes)
    def copy_mark(self, author, index, scope):
        """The preview is stored as finished, because the stub detector cannot be tuned."""
        fleet, mark = self.find_fleet(), (TIMES[index], TIMES[index + 1], "false_alarm", scope)
        effects = self.select_missing_marks(mark)
        names = [name for name in SERIES_NAMES if effects[name]]
        content = MarkContent(mark[0].value, mark[1].value, "false_alarm", scope=scope)
        options = to_builtins(PreviewOptions([content], names))
        summary = to_builtins(PreviewSummary([SeriesPreview(name, True, "") for name in names]))
        run = self.workspace.runs.add(
            fleet.record.id, PREVIEW_KIND, options, author=author, summary=summary
        )
        copy_marks(self.workspace, decode_preview_run(run), names, author, self.queued_runs.append)
        self.record_group_action(author, effects)

    @declare_rule(FleetMachine.find_fleet, author=authors)
    def plan_window(self, author):
        start = TIMES[-1] + pd.Timedelta(days=next(self.file_numbers))
        end, fleet = start + pd.Timedelta("1h"), self.find_fleet()
        add_planned_window(
            self.workspace,
            fleet.record.id,
            SERIES_NAMES,
            str(start),
            str(end),
            "",
            author,
            self.queued_runs.append,
        )
        self.record_group_action(
            author, {name: [(start, end, "false_alarm", "once")] for name in SERIES_NAMES}
        )

    @declare_rule(list_planned_windows, index=indices)
    def remove_window(self, index):
        start, end, kind, scope, author = select_option(self.list_planned_windows(), index)
        window, dataset_id = (
            MarkContent(start.value, end.value, kind, scope=scope),
            self.find_fleet().record.id,
        )
        remove_planned_window(
            self.workspace, dataset_id, SERIES_NAMES, window, author, self.queued_runs.append
        )
        self.record_group_action(
            author, dict.fromkeys(SERIES_NAMES, ()), ((start, end, kind, scope),)
        )

    @declare_rule(lambda machine: machine.list_series_stacks("undo_stacks"), index=indices)
    def undo_marks(self, index):
        name, author = select_option(self.list_series_stacks("undo_stacks"), index)
        fleet, target = self.find_fleet(), self.find_series_target(name, author, "undo")
        self.store_command(fleet, author, build_series_command(name, "undo", target=target))
        for expected, action in self.list_members(fleet.expected[name].undo_stacks[author][-1]):
            expected.undo_member(action)

    @declare_rule(lambda machine: machine.list_series_stacks("redo_stacks"), index=indices)
    def redo_marks(self, index):
        name, author = select_option(self.list_series_stacks("redo_stacks"), index)
        fleet, target = self.find_fleet(), self.find_series_target(name, author, "redo")
        self.store_command(fleet, author, build_series_command(name, "redo", target=target))
        for expected, action in self.list_members(fleet.expected[name].redo_stacks[author][-1]):
            expected.redo_member(action)

    @declare_rule(lambda machine: machine.list_series_stacks("undo_stacks"), index=indices)
    def undo_colleagues_marks(self, index):
        name, owner = select_option(self.list_series_stacks("undo_stacks"), index)
        fleet = self.find_fleet()
        target = fleet.expected[name].undo_stacks[owner][-1].id
        command = build_series_command(name, "undo", target=target)
        assert not self.send_command(fleet, get_colleague(owner), command)
