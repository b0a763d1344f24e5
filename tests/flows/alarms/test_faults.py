import base64
import io
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

from harness.alarms import SimulatedOperator, add_series, encode_csv
from ldaad_core.flows.alarms.exchange import exports
from ldaad_core.flows.alarms.faults import Fault, describe_faults
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.series.events.extraction import SamplingInterval, find_events
from ldaad_core.series.events.kinds import FaultKind
from ldaad_core.ui.alarms import chart, panels
from ldaad_core.workspace.workspace import Workspace

ROW_COUNT = 4000
STUCK, LEVEL, SPIKE, NOISE = slice(1000, 1048), slice(1700, 1760), 2300, slice(2900, 2980)
SENTINELS = slice(500, 510)


@pytest.fixture(scope="module")
def operator(tmp_path_factory):
    random = np.random.default_rng(0)
    flow, pressure = random.normal([[20], [50]], 0.2, (2, ROW_COUNT))
    flow[STUCK] = flow[STUCK.start]
    pressure[LEVEL] *= 3
    flow[SPIKE] += 8
    pressure[NOISE] += random.normal(0, 1.5, NOISE.stop - NOISE.start)
    flow[-20:] -= 4
    flow[SENTINELS] = pressure[SENTINELS] = -9999
    times = pd.date_range("2026-03-02", periods=ROW_COUNT, freq="5min")
    frame = pd.DataFrame({"time": times, "flow": flow.round(4), "pressure": pressure.round(4)})
    with closing(Workspace(tmp_path_factory.mktemp("faults"))) as workspace:
        dataset = add_series(workspace, encode_csv(frame), split=False)
        yield SimulatedOperator(workspace, dataset, "2 channels")


@pytest.fixture(scope="module")
def view(operator):
    return operator.update_scores()


def describe_rows(view, kinds, values, band=(9, 11), suppressed=None):
    """Describe one event in a series without times, whose rows have `kinds` and `values`."""
    row_count = len(values)
    scored = structs.replace(
        view.scored,
        channels=["flow"],
        time_axis=TimeAxis(),
        sampling=SamplingInterval(1, 1.5, 16),
        times=np.arange(row_count),
        score=np.full(row_count, 3.0),
        kinds=np.broadcast_to(np.uint8(kinds), row_count),
        values=np.array([values], float),
        lower=np.full((1, row_count), band[0]),
        upper=np.full((1, row_count), band[1]),
        shares=np.full((1, row_count), 255),
    )
    suppressed = scored.score if suppressed is None else np.array(suppressed)
    events = find_events(scored.times, scored.score, suppressed, 1, scored.sampling)
    (fault,) = describe_faults(scored, events, suppressed, 1)
    return fault


@pytest.mark.parametrize(
    ("kinds", "values", "band", "expected"),
    [
        (FaultKind.LEVEL, [30] * 9, (9, 11), "level 3× the usual"),
        (FaultKind.LEVEL, [5] * 9, (9, 11), "level 0.5× the usual"),
        (FaultKind.LEVEL, [0] * 9, (9, 11), "dropped to 0"),
        (FaultKind.LEVEL, [12.5] * 9, (9, 11), "2.5 above the usual"),
        (FaultKind.LEVEL, [12.1] * 9, (-0.9, 1.1), "12 above the usual"),
        (FaultKind.LEVEL, [-5] * 9, (9, 11), "15 below the usual"),
        (FaultKind.LEVEL, [30] * 4, (9, 11), "level 3× the usual"),
        (FaultKind.LEVEL, [15, 5] * 9, (9, 11), "more noise"),
        (FaultKind.LEVEL, [15] * 9 + [5] * 9, (9, 11), "unusual shape"),
        (FaultKind.LEVEL, [30] * 3, (9, 11), "spike"),
        (FaultKind.SHAPE, [10, 10, 30, 30, 10, 10], (9, 11), "spike"),
        (FaultKind.SHAPE, [10] * 9, (9, 11), "unusual shape"),
        (FaultKind.STUCK, [10] * 9, (9, 11), "stuck for 9 rows"),
        (FaultKind.STUCK, [0] * 9, (0, 0), "stuck at 0 for 9 rows"),
        (FaultKind.LESS_NOISE, [10] * 9, (9, 11), "less noise"),
        (FaultKind.RELATION, [10] * 9, (9, 11), "disagrees with the other channels"),
        (FaultKind.OUT_OF_RANGE, [np.nan], (9, 11), "out of range"),
        ([FaultKind.SPIKE] * 4 + [FaultKind.SHAPE] * 6, [30] * 4 + [10] * 6, (9, 11), "spike"),
        (
            [FaultKind.STUCK] * 40 + [FaultKind.SPIKE],
            [10] * 40 + [99],
            (9, 11),
            "stuck for 40 rows",
        ),
    ],
)
def test_an_event_is_described_by_its_prevailing_kind(view, kinds, values, band, expected):
    assert describe_rows(view, kinds, values, band).description == expected


def test_an_event_without_kinds_has_no_description(view):
    assert describe_rows(view, FaultKind.UNKNOWN, [30] * 9) == Fault()


def test_a_partly_silenced_alarm_is_described_by_the_rows_that_alarm(view):
    kinds = [FaultKind.MORE_NOISE] * 20 + [FaultKind.STUCK] * 8
    fault = describe_rows(view, kinds, [10] * 28, suppressed=[0] * 20 + [3] * 8)
    assert fault.description == "stuck for 8 rows"


def test_the_events_export_and_the_page_name_kinds_channels_and_provisional_alarms(view):
    events = pd.read_csv(io.BytesIO(exports.export_events([view.series], "csv")))
    assert events[["kind", "description", "provisional"]].to_numpy().tolist() == [
        ["stuck", "flow: stuck for 4 h", False],
        ["level", "pressure: level 3× the usual", False],
        ["spike", "flow: spike", False],
        ["more_noise", "pressure: more noise", False],
        ["level", "flow: 4 below the usual", True],
    ]
    items = panels.build_event_items(view, view.events[::-1])
    assert [item.fault for item in items] == events["description"][::-1].tolist()
    assert [item.status_text for item in items] == ["provisional", "", "", "", ""]


def test_unscored_rows_are_null_in_the_scores_export_and_the_chart(operator, view):
    expected_rows = list(range(ROW_COUNT)[SENTINELS])
    content = exports.export_scores(operator.dataset, [view.series], "csv")
    for _, column in pd.read_csv(io.BytesIO(content)).filter(like="ldaad_").items():
        assert np.flatnonzero(column.isna()).tolist() == expected_rows
    detail = chart.build_detail(view, tuple(view.scored.times[[0, 900]].tolist()), None, None)
    for trace in (detail.score, detail.suppressed, detail.p):
        values = np.frombuffer(base64.b64decode(trace))
        assert np.flatnonzero(np.isnan(values)).tolist() == expected_rows


def test_label_studio_tasks_have_gaps_instead_of_sentinel_values(view):
    content = exports.export_marks([view.series], "label_studio", "pump")
    assert b"channel_1" in content and b"-9999" not in content
