"""`detect` passes the state column, counters and sentinel values to the model, and saves them."""

import shutil

import numpy as np
import pandas as pd
import pytest

from ldaad_core import UnifiedVAE
from tests.support.detect import run_detect
from tests.support.releases import RELEASES_DIRECTORY

ROW_COUNT = 1200
RESULT_COLUMNS = ["ldaad_score", "ldaad_p_false_alarm", "ldaad_suppressed", "ldaad_alarm"]


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """A simulated load that follows its mode, and the counter of that load."""
    monkeypatch.chdir(tmp_path)
    is_on = np.arange(ROW_COUNT) // 70 % 2 == 1
    load = (10 + 40 * is_on + np.random.default_rng(0).normal(size=ROW_COUNT)).round(2)
    times = pd.date_range("2026-03-02", periods=ROW_COUNT, freq="5min")
    modes = np.where(is_on, "on", "off")
    return pd.DataFrame({"time": times, "mode": modes, "load": load, "total": load.cumsum()})


def detect_frame(frame, flags="", status=0):
    frame.to_csv("in.csv", index=False)
    output = run_detect(f"in.csv --out out.csv {flags}", status)
    return output, None if status else pd.read_csv("out.csv")


def test_the_state_is_context_and_unscored_rows_are_empty(frame):
    frame = frame.drop(columns="total").astype({"load": object})
    frame.loc[300:305, "load"] = 50  # Normal while on, but the mode is off.
    frame.loc[[500, 600], "load"] = [-9999, "OVERLOAD"]
    frame.loc[700, "mode"] = None
    frame.loc[801, "time"] = frame.loc[800, "time"]
    output, scores = detect_frame(frame)
    assert scores["ldaad_alarm"][[*range(300, 306), 600]].eq(True).all()
    assert scores.index[scores["ldaad_alarm"].isna()].tolist() == [500, 700]
    assert scores.loc[[500, 700], RESULT_COLUMNS].isna().all(axis=None)
    for note in ("'mode' is context", "1 with only sentinel", "1 with a state", "provisional"):
        assert note in output


def test_flags_turn_off_the_guesses(frame):
    frame = frame.astype({"load": object})
    frame.loc[[500, 600], "load"] = [-9999, "OVERLOAD"]
    flags = "--no-state --no-counters --no-sentinels --no-range-marks"
    output, scores = detect_frame(frame, flags)
    assert scores["ldaad_alarm"][[500, 600]].tolist() == [True, False]
    assert "context" not in output and "counter" not in output


def test_a_counter_applies_to_its_own_series_in_a_short_file(frame):
    detect_frame(frame[:-12], "--separate --counter total --sentinel 7 --save model")
    outage = frame[-12:].assign(load=0.0, total=frame["total"].iloc[-13])
    output, scores = detect_frame(outage, "--model model --counter total")
    assert scores["ldaad_alarm_load"].all()
    assert pd.isna(scores["ldaad_alarm_total"][0]) and scores["ldaad_alarm_total"][1:].all()
    assert "total: 1 row could not be scored: 1 with a counter's first reading" in output
    assert "keeps the setting" in detect_frame(outage, "--model model --no-state", 2)[0]
    assert "lacks the state" in detect_frame(outage.drop(columns="mode"), "--model model", 2)[0]


def test_a_counter_applies_to_each_joined_name(frame):
    fleet = pd.concat(frame.assign(series=name) for name in ("a", "b"))
    output, _ = detect_frame(fleet, "--together --counter total")
    assert "'a total' is a counter" in output and "'b total' is a counter" in output
    assert "load' is a counter" not in output


def test_a_model_from_python_brings_its_state_column(frame):
    frame = frame.rename(columns={"mode": "valve"}).replace({"on": "left", "off": "right"})
    model = UnifiedVAE(state="valve", random_state=0).fit(frame.set_index("time"))
    model.save("model")
    expected = model.detect(frame.set_index("time"))["score"]
    scores = detect_frame(frame, "--model model")[1]
    np.testing.assert_allclose(scores["ldaad_score"], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--state mode --no-state", "exclude each other"),
        ("--counter total --no-counters", "exclude each other"),
        ("--sentinel 1 --no-sentinels", "exclude each other"),
        ("--sentinel nan", "finite"),
        ("--counter mode", "--counter names 'mode'"),
        ("--state time --time time", "cannot be the state"),
    ],
)
def test_invalid_flags_are_rejected(frame, flags, message):
    assert message in detect_frame(frame, flags, 2)[0]


def test_a_legacy_threshold_is_not_applied_to_new_scores(tmp_path, monkeypatch):
    shutil.unpack_archive(RELEASES_DIRECTORY / "0.1.0/models.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    start, end = pd.read_csv("dense.csv")["time"][[304, 316]]
    (tmp_path / "new-marks.csv").write_text(f"start,end,kind\n{start},{end},false_alarm\n")
    command = "dense.csv --model dense --out out.csv"
    run_detect(f"{command} --threshold 9")
    assert "another scale" in run_detect(f"{command} --marks new-marks.csv --threshold 9", 2)
    assert "trained again" in run_detect(f"{command} --marks new-marks.csv")
