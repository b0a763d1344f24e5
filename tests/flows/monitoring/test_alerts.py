"""Which alerts a watcher sends, on a simulated feed."""

import numpy as np
import pytest

from harness.feeds import START
from ldaad_core.flows.monitoring.durations import HOUR, MINUTE
from ldaad_core.flows.monitoring.health import read_health
from ldaad_core.flows.monitoring.inbox.commands import RemoveMarks

SPIKE_ALERT = [("firing", "spike", "a"), ("resolved", "spike", "a")]


def list_statuses(changes):
    return [status for status, _, _ in changes]


def test_an_alarm_fires_at_its_first_sample_and_resolves_under_one_identity(simulation):
    assert simulation.advance() == []
    simulation.add_fault(30)
    assert list_statuses(simulation.advance(1)) == ["firing"]
    assert simulation.advance(30, interval=5) == []
    assert list_statuses(simulation.advance(60, interval=10)) == ["resolved"]
    firing, resolved = simulation.receiver.alerts
    [event] = simulation.workspace.events.list_events()
    assert (firing["labels"], firing["startsAt"]) == (resolved["labels"], resolved["startsAt"])
    assert firing["startsAt"] == "2024-10-04T00:01:00Z"
    assert firing["generatorURL"] == f"http://localhost:8501/inbox?event={event.id}"
    assert resolved["annotations"]["kind"] == event.kind == "level"


def test_only_an_alarm_that_is_still_open_pages_from_the_backfill(simulation):
    simulation.source.add_offset("a", START - 5 * HOUR, 2, 20)
    simulation.source.add_offset("a", START - 3 * MINUTE, 2, 20)
    assert simulation.advance() == SPIKE_ALERT[:1]
    events = simulation.workspace.events.list_events()
    assert [(event.state, event.is_historical) for event in events] == [
        ("open", False),
        ("resolved", True),
    ]


def test_an_alarm_that_passed_while_no_watcher_ran_fires_and_resolves(simulation):
    simulation.advance()
    simulation.add_fault(2)
    simulation.restart()
    assert simulation.advance(600) == SPIKE_ALERT


def test_a_mark_silences_its_alarm_and_its_repeats_until_it_is_removed(simulation):
    simulation.advance()
    span = simulation.add_fault(2)
    assert simulation.advance(10) == SPIKE_ALERT[:1]
    mark = simulation.add_mark(span)
    assert simulation.advance(1) == SPIKE_ALERT[1:]
    simulation.advance(100)
    simulation.add_fault(2)
    assert simulation.advance(6, interval=1) + simulation.advance(100, interval=20) == []
    assert simulation.list_states() == ["silenced", "silenced"]
    assert {event.mark_id for event in simulation.workspace.events.list_events()} == {mark.id}
    simulation.add_fault(2, offset=-20)
    assert simulation.advance(1) + simulation.advance(100) == SPIKE_ALERT

    simulation.send_command(RemoveMarks, [mark.id])
    assert simulation.advance(1) == []
    assert simulation.list_states() == ["resolved"] * 3
    simulation.add_fault(2)
    assert simulation.advance(1) == SPIKE_ALERT[:1]


def start_marked_plateau(simulation, minutes, marked_minutes=20):
    """Marks a plateau, and starts another of `minutes`."""
    simulation.advance()
    span = simulation.add_fault(marked_minutes)
    simulation.advance(marked_minutes + 300)
    simulation.add_mark(span, scope="always")
    simulation.advance(1)
    simulation.add_fault(minutes)


def test_an_alarm_that_outlasts_its_mark_fires_within_the_length_of_the_mark(simulation):
    start_marked_plateau(simulation, minutes=120)
    marked_event = simulation.workspace.events.list_events()[0]
    marked_minutes = (marked_event.end - marked_event.start) // MINUTE + 1
    assert simulation.advance(1) + simulation.advance(marked_minutes - 1) == []
    assert list_statuses(simulation.advance(1)) == ["firing"]


@pytest.mark.parametrize("minutes", [20, 150])
def test_a_repeat_of_a_long_mark_sends_nothing_while_its_scores_settle(simulation, minutes):
    start_marked_plateau(simulation, minutes, minutes)
    assert simulation.advance(1) + simulation.advance(4 * minutes, interval=minutes // 5) == []
    assert simulation.list_states() == ["silenced"] * 2


def test_a_held_alert_fires_at_once_if_the_fault_grows(simulation):
    start_marked_plateau(simulation, minutes=20)
    assert simulation.advance(1) + simulation.advance(5) == []
    simulation.add_fault(10, offset=60)
    assert list_statuses(simulation.advance(1)) == ["firing"]


def test_a_held_alert_fires_if_the_feed_fails_before_the_alarm_ends(simulation):
    start_marked_plateau(simulation, minutes=20)
    simulation.advance(2, interval=1)
    assert simulation.list_states()[-1] == "held"
    simulation.source.is_down = True
    assert simulation.advance(10) == [("firing", "feed_failed", None)]
    assert [(status, name) for status, _, name in simulation.advance(20)] == [("firing", "a")]


def test_series_join_stop_reporting_and_retire(simulation):
    simulation.restart(retire_after="2h")
    simulation.source.names += ["gone", "new"]
    simulation.source.offsets.append(("gone", START - HOUR, START + 99 * HOUR, np.nan))
    simulation.source.offsets.append(("new", 0, START, np.nan))
    assert simulation.advance() == []
    assert simulation.get_series("gone").is_retired
    simulation.add_fault(20, np.nan)
    assert simulation.advance(5) == []
    assert simulation.advance(1) == [("firing", "no_data", "a")]
    assert read_health(simulation.workspace).feeds[0].learning_count == 1
    assert simulation.advance(15) == [("resolved", "no_data", "a")]
    simulation.add_fault(9999, np.nan)
    assert simulation.advance(240, interval=60) == [
        ("firing", "no_data", "a"),
        ("resolved", "no_data", "a"),
    ]
    assert simulation.get_series().is_retired
    simulation.add_fault(2, name="new")
    assert simulation.advance(1) == [("firing", "spike", "new")]


def test_a_failed_feed_raises_one_alert_and_leaves_no_gap(simulation):
    simulation.advance()
    simulation.source.is_down = True
    assert simulation.advance(30, interval=10) == [("firing", "feed_failed", None)]
    assert simulation.result.errors == ["Feed api failed: The simulated source is down."]
    simulation.source.is_down = False
    assert simulation.advance(1) == [("resolved", "feed_failed", None)]
    assert len(simulation.read_series().rows) == 1441 + 31


def test_the_outbox_keeps_alerts_until_they_are_accepted_or_silenced(simulation):
    simulation.advance()
    simulation.receiver.status = 503
    simulation.add_fault(2, offset=-20)
    simulation.advance(100)
    span = simulation.add_fault(2)
    simulation.advance(10)
    [destination] = read_health(simulation.workspace).destinations
    assert destination.unsent_count == 2 and "status 503" in destination.error
    simulation.add_mark(span)
    simulation.receiver.status = 200
    simulation.restart()
    assert simulation.advance(1) == SPIKE_ALERT
    [destination] = read_health(simulation.workspace).destinations
    assert (destination.unsent_count, destination.error) == (0, "")


def test_an_acknowledgement_lasts_while_the_alarm_grows(simulation):
    simulation.advance()
    simulation.add_fault(30)
    simulation.advance(1)
    events = simulation.workspace.events
    [event] = events.list_events()
    events.set_acknowledgement([event.id], "first operator", simulation.source.now)
    simulation.advance(20)
    assert events.find(event.id).end > event.end
    assert events.find(event.id).acknowledged_by == "first operator"
