"""Rows that sensors post."""

import numpy as np
import pandas as pd
import pytest

from harness.feeds import START
from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError
from ldaad_core.flows.monitoring.durations import MINUTE

LABELS = {"instance": "pump"}
READINGS = pd.DataFrame(
    np.random.default_rng(0).normal(size=(1000, 2)),
    pd.date_range(end=pd.Timestamp(START, tz="UTC"), periods=1000, freq="min"),
    ["flow", "torque"],
)


def post_rows(simulation, frame, labels=LABELS):
    return simulation.watcher.ingest_rows("sensors", labels, frame)


def test_posts_in_any_order_are_stored_once_and_scored_like_a_file(simulation):
    assert post_rows(simulation, READINGS[:100]).scores["score"].isna().all()
    assert post_rows(simulation, READINGS[100:300]).scores["score"].notna().all()
    post_rows(simulation, READINGS[350:][::-1])
    late = post_rows(simulation, READINGS[290:350][["torque", "flow"]].tz_convert("Asia/Tokyo"))
    assert late.scores["status"].tolist() == ["duplicate"] * 10 + ["stored"] * 50
    assert post_rows(simulation, READINGS[-1:] + 1).scores["status"].tolist() == ["conflict"]

    view = simulation.read_series("pump")
    np.testing.assert_array_equal(view.get_samples(), READINGS)
    expected = UnifiedVAE(random_state=0).fit(READINGS[:300]).detect(READINGS)["score"]
    scores = view.get_scores().query("not provisional")["score"]
    assert len(scores) > 700
    np.testing.assert_allclose(scores, expected[: len(scores)], atol=1e-5)


def test_a_posted_fault_and_a_silent_sensor_alert(simulation):
    simulation.restart(retrain="1y", history="8h")
    post_rows(simulation, READINGS[:300])
    post_rows(simulation, READINGS[300:] + 20 * (np.arange(700) == 50)[:, None])
    assert simulation.advance() == []
    simulation.source.now += MINUTE
    fault = (READINGS[-1:] + np.array([0, 30])).shift(1, freq="min")
    assert post_rows(simulation, fault).scores["alarm"].all()
    assert simulation.advance() == [("firing", "spike", "pump")]
    assert simulation.receiver.alerts[0]["annotations"]["summary"].endswith("torque: spike")
    assert simulation.advance(6) == [("firing", "no_data", "pump")]


@pytest.mark.parametrize(
    ("frame", "labels", "message"),
    [
        (READINGS[:0], LABELS, "0 rows"),
        (READINGS[:5].tz_localize(None), LABELS, "time with an offset"),
        (READINGS[:5].shift(2, freq="D"), LABELS, "in the future"),
        (READINGS[:5].shift(-31, freq="D"), LABELS, "retention of 30d"),
        (READINGS[:5].astype(str), LABELS, "'flow' has values that are not numbers"),
        (READINGS[:5][["flow"]], LABELS, "the series has"),
        (READINGS[:5], {"a-b": "c"}, "label name 'a-b'"),
        (READINGS[:5], {"a": "\ud800"}, "label 'a' must be text"),
        (READINGS[:5], {"instance": "other"}, "max_series=1"),
    ],
)
def test_an_invalid_post_stores_nothing(simulation, frame, labels, message):
    simulation.restart(max_series=1)
    post_rows(simulation, READINGS[-1:])
    with pytest.raises(InputError, match=message):
        post_rows(simulation, frame, labels)
    assert len(simulation.workspace.feeds.list_series()) == 1
    assert len(simulation.read_series("pump").rows) == 1


def test_a_polled_feed_takes_no_posts(simulation):
    with pytest.raises(InputError, match="No feed named 'api' takes posted rows"):
        simulation.watcher.ingest_rows("api", LABELS, READINGS)
