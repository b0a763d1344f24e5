"""Times that the page prints can be typed back."""

from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.formatting import format_time
from ldaad_core.flows.alarms.time_axis import NANOSECONDS_PER_SECOND, TimeAxis

ZONES = [
    None,
    "UTC",
    "Europe/Berlin",
    "Europe/Dublin",
    "America/Sao_Paulo",
    "Asia/Kathmandu",
    "UTC+05:30",
]
REPEATED_HOUR = pd.Timestamp("2026-10-25 00:30").value // NANOSECONDS_PER_SECOND


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(ZONES), st.sampled_from([1, 60, 86_400]), st.integers(10**9, 2 * 10**9))
@example("Europe/Berlin", 60, REPEATED_HOUR)
@example("Europe/Berlin", 60, REPEATED_HOUR + 3600)
def test_a_printed_time_is_parsed_to_the_same_time(zone, step_seconds, seconds):
    time_axis, step = TimeAxis("ns", zone), step_seconds * NANOSECONDS_PER_SECOND
    scored = SimpleNamespace(time_axis=time_axis, sampling=SimpleNamespace(step=step))
    time = seconds // step_seconds * step
    assert time_axis.parse_time(format_time(scored, time)) == time


def test_a_printed_row_number_is_parsed():
    assert (
        TimeAxis().parse_time(format_time(SimpleNamespace(time_axis=TimeAxis()), 12_345)) == 12_345
    )


@pytest.mark.parametrize(
    "text",
    ["25 Oct 2026 02:30", "18 Feb 2014 04:00 EST", "31 Feb 2014", "1 Foo 2014", "02/03/2014"],
)
def test_an_ambiguous_or_invalid_time_is_rejected(text):
    with pytest.raises(InputError, match="Write a time"):
        TimeAxis("ns", "Europe/Berlin").parse_time(text)
