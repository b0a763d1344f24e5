from dataclasses import replace

import pytest

from ldaad_core.errors import InputError
from ldaad_core.flows.monitoring.durations import MINUTE
from ldaad_core.flows.monitoring.inbox.commands import decode_command
from ldaad_core.flows.monitoring.inbox.execution import execute_command
from ldaad_core.flows.monitoring.inbox.listing import read_inbox
from ldaad_core.flows.monitoring.inbox.visits import Visit, read_last_visit, record_visit
from ldaad_core.ui.inbox.items import build_item
from ldaad_core.workspace.records import generate_id
from tests.support.inbox import StoredFeed


class Operator:
    def __init__(self, feed, name="first operator"):
        self.feed, self.workspace, self.name = feed, feed.workspace, name

    def read_inbox(self, visit=None):
        return read_inbox(self.workspace, visit or Visit(), self.feed.now)

    def list_ids(self, list_name, visit=None):
        groups = getattr(self.read_inbox(visit), list_name)
        return {event.id for group in groups for event in group.events}

    def build_judgement(self, verdict, *events):
        """The command for `events` as they are stored now."""
        inbox, stored_events = self.read_inbox(), [self.workspace.events.find(e.id) for e in events]
        items = [build_item(e, inbox.feeds[e.feed_id], None, inbox.marks) for e in stored_events]
        targets = [item.target for item in items]
        return {"type": "judge", "action": generate_id(), "verdict": verdict, "targets": targets}

    def send(self, command):
        command = {"action": generate_id()} | command
        execute_command(self.workspace, decode_command(command), self.name, self.feed.now)
        return command

    def judge(self, verdict, *events):
        return self.send(self.build_judgement(verdict, *events))

    def undo(self, command):
        return self.send({"type": "undo", "original": command})

    def list_marks(self):
        return {mark.id: (mark.kind, mark.scope) for mark in self.read_inbox().marks.values()}


@pytest.fixture
def feed(workspace):
    return StoredFeed(workspace)


@pytest.fixture
def first_operator(feed):
    return Operator(feed)


def test_a_verdict_over_two_feeds_is_stored_once_and_stays_undone(workspace, feed, first_operator):
    ended, condition = feed.add_event("a", 9), feed.add_event("b", 9, state="open", kind="no_data")
    ongoing = StoredFeed(workspace, "other").add_event("a", 9, state="open")
    command = first_operator.judge("false_alarm", ended, condition, ongoing)
    first_operator.send(command)
    assert first_operator.list_ids("new") == set()
    assert first_operator.list_ids("acknowledged") == {condition.id, ongoing.id}
    assert first_operator.list_marks().keys() == {ended.id, ongoing.id}
    assert [(mark.start, mark.end) for mark in workspace.marks.read(feed.feed.id)] == [
        (ended.start, ended.end)
    ]

    undo = first_operator.undo(command)
    first_operator.send(command)  # from the outbox of a second tab
    assert first_operator.list_ids("new") == {ended.id, condition.id, ongoing.id}
    assert first_operator.list_marks() == {}
    first_operator.judge(None, ended)
    first_operator.send(undo)
    assert ended.id not in first_operator.list_ids("new")


def test_undo_restores_each_earlier_state_of_a_mark(feed, first_operator):
    event, commands, states = feed.add_event("a", 9, state="open"), [], []
    mark = {"series_id": event.series_id, "ids": [event.id]}
    for send_command in (
        lambda: first_operator.judge(None, event),
        lambda: first_operator.judge("false_alarm", event),
        lambda: first_operator.send({"type": "scope", "scope": "once", **mark}),
        lambda: first_operator.judge("incident", event),
        lambda: first_operator.send({"type": "remove", **mark}),
    ):
        states.append((first_operator.list_marks(), first_operator.list_ids("new")))
        commands.append(send_command())
        assert (first_operator.list_marks(), first_operator.list_ids("new")) != states[-1]
    for command, state in zip(commands[::-1], states[::-1], strict=True):
        first_operator.undo(command)
        assert (first_operator.list_marks(), first_operator.list_ids("new")) == state


def test_a_late_command_covers_only_what_was_displayed(feed, first_operator):
    reopened, grown = feed.add_event("a", 50), feed.add_event("b", 30, state="open")
    held = feed.add_event("c", 10, state="held")
    commands = [
        first_operator.build_judgement(None, reopened),
        first_operator.build_judgement("false_alarm", grown, held),
    ]
    feed.change_state(reopened, "open")
    feed.change_state(held, "open")
    feed.change_state(replace(grown, end=grown.end + 9 * MINUTE), "resolved")
    for command in commands:
        first_operator.send(command)
    assert first_operator.list_ids("new") == {reopened.id, held.id}
    assert first_operator.read_inbox().marks[grown.id].end == grown.end


def test_an_unseen_real_verdict_is_not_overruled(feed, first_operator):
    event, other, colleague = (
        feed.add_event("a", 9),
        feed.add_event("b", 9),
        Operator(feed, "second operator"),
    )
    late_command = first_operator.build_judgement("false_alarm", other, event)
    bobs_command = colleague.judge("incident", event)
    with pytest.raises(InputError, match="second operator has called this alarm real"):
        first_operator.send(late_command)
    first_operator.undo(late_command)
    assert (first_operator.list_marks(), first_operator.list_ids("new")) == (
        {event.id: ("incident", "auto")},
        {other.id},
    )
    first_operator.judge("false_alarm", event)
    with pytest.raises(InputError, match="has been changed since"):
        colleague.undo(bobs_command)


@pytest.mark.parametrize(
    "fields", [{"start": "9", "end": "1"}, {"start": "-1"}, {"kind": "x"}, {"series_id": "gone"}]
)
def test_an_invalid_mark_is_refused(feed, first_operator, fields):
    series_id = feed.add_event("a", 9).series_id
    mark = {"type": "mark", "series_id": series_id, "start": "1", "end": "2", "kind": "incident"}
    with pytest.raises(InputError):
        first_operator.send(mark | fields)
    assert first_operator.list_marks() == {}


def test_each_user_sees_what_was_silenced_since_their_visit(workspace, feed, first_operator):
    old, new, held = (feed.add_event("a", age, state="held") for age in (90, 60, 30))
    feed.change_state(old, "silenced")
    # The visit falls between the beginning of the next poll and its commit.
    record_visit(workspace, "first_operator", [feed.feed], feed.now + 5 * MINUTE)
    feed.change_state(new, "silenced")
    assert first_operator.list_ids("silenced", read_last_visit(workspace, "first_operator")) == {
        new.id,
        held.id,
    }
    assert first_operator.list_ids("silenced", read_last_visit(workspace, "colleague")) == {
        old.id,
        new.id,
        held.id,
    }
    first_operator.judge("incident", new)
    assert first_operator.list_ids("silenced") == {old.id, held.id}
