"""The live story of the Start page, with real models and a simulated clock."""

from harness.feeds import START
from ldaad_core.flows.monitoring.demo import LEAD_TIME, create_demo_watcher
from ldaad_core.flows.monitoring.durations import SECOND
from ldaad_core.flows.monitoring.inbox.commands import EventTarget, JudgeEvents
from ldaad_core.flows.monitoring.inbox.execution import execute_command
from ldaad_core.flows.monitoring.inbox.listing import read_inbox
from ldaad_core.flows.monitoring.inbox.visits import Visit


def test_marked_spikes_are_silenced_and_the_slowdown_alarms_again(workspace):
    clock = [START - LEAD_TIME]
    watcher = create_demo_watcher(workspace, START, lambda: clock[-1])

    def advance_to(second):
        clock.append(START + second * SECOND)
        watcher.run_once()
        return read_inbox(workspace, Visit(), clock[-1])

    def list_services(inbox, groups):
        return [{inbox.series[e.series_id].labels["service"] for e in it.events} for it in groups]

    watcher.run_once()
    inbox = advance_to(8)
    assert list_services(inbox, inbox.new) == [{"checkout", "payments"}, {"search"}]
    for group, verdict in zip(inbox.new, ("incident", "false_alarm"), strict=True):
        targets = [
            EventTarget(e.id, e.feed_id, e.state, e.start, e.end, e.changed_at, False)
            for e in group.events
        ]
        execute_command(
            workspace, JudgeEvents(verdict[:5], targets, verdict), "first operator", START
        )
    for second in (9, 130, 275):
        inbox = advance_to(second)
    assert list_services(inbox, inbox.new) == [{"checkout", "payments"}]
    assert list_services(inbox, inbox.silenced) == [{"search"}]
    assert sum(event.start > START for event in inbox.silenced[0].events) >= 5
