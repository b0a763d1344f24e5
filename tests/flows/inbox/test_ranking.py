from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.flows.monitoring.durations import DAY, HOUR, MINUTE
from ldaad_core.flows.monitoring.inbox.ranking import compute_priority, rank_events
from ldaad_core.workspace.live_records import LiveEvent

NOW, STEPS = 20_000 * DAY, {"api": MINUTE, "daily": DAY}


def create_event(series, age, severity=2.0, state="resolved", feed="api"):
    return LiveEvent(feed, series, "spike", state, NOW - age, NOW - age, severity, "", NOW)


def list_series(events):
    groups = rank_events(events, STEPS, NOW)
    return ["".join(event.series_id for event in group.events) for group in groups]


def test_severity_and_recency_decide_and_count_does_not():
    frequent = [create_event("f", (10 + 10 * index) * MINUTE) for index in range(50)]
    others = [
        create_event("s", 35 * MINUTE, severity=5),
        create_event("o", 2 * DAY, severity=5),
        create_event("a", 3 * DAY, severity=3, state="open"),
        create_event("w", 25 * MINUTE, severity=1.5),
    ]
    assert list_series(frequent + others) == ["s", "a", "f" * 50, "w", "o"]


def test_only_alarms_that_start_together_are_simultaneous():
    trickle = [create_event(name, 2 * index * MINUTE) for index, name in enumerate("abcdef")]
    assert list_series(trickle) == ["ab", "cd", "ef"]
    slow = create_event("s", 5 * HOUR, state="open", feed="daily")
    assert list_series([slow, create_event("a", HOUR)]) == ["s", "a"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.builds(
            create_event,
            st.sampled_from("abc"),
            st.integers(0, 30).map(MINUTE.__mul__),
            st.floats(1, 9),
            st.sampled_from(["open", "resolved"]),
        ),
        max_size=12,
    )
)
def test_each_event_is_listed_once_in_an_order_that_ignores_the_input_order(events):
    groups = rank_events(events, STEPS, NOW)
    listed_ids = [event.id for group in groups for event in group.events]
    assert sorted(listed_ids) == sorted(event.id for event in events)
    assert groups == rank_events(events[::-1], STEPS, NOW)
    maxima = [max(compute_priority(event, NOW) for event in group.events) for group in groups]
    assert maxima == sorted(maxima, reverse=True)
    for group in groups:
        starts = [event.start for event in group.events]
        if group.kind == "simultaneous":
            assert max(starts) - min(starts) <= 3 * MINUTE
        else:
            assert len({event.series_id for event in group.events}) == 1
