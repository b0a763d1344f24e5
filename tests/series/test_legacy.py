"""Models that release 0.1.0 saved. tests/workspace/test_releases.py checks their scores."""

import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError
from ldaad_core.series.metadata import is_legacy_model
from tests.support.releases import RELEASES_DIRECTORY

LEGACY_NAMES = ["dense", "tuned", "seasonal", "lstm"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    shutil.unpack_archive(RELEASES_DIRECTORY / "0.1.0" / "models.zip", directory)
    return directory


def load_model_and_series(directory, name):
    series = pd.read_csv(directory / f"{name}.csv", index_col=0)
    if series.index.name == "time":
        series.index = pd.to_datetime(series.index)
    return UnifiedVAE.load(directory / name), series


def mark_highest_score(model, series):
    peak = model.detect(series).score.idxmax()
    return pd.DataFrame({"start": [peak], "end": [peak], "kind": ["false_alarm"]})


@pytest.mark.parametrize("name", [*LEGACY_NAMES, "window-1", "window-1-tuned"])
def test_saving_again_keeps_the_scores_and_the_legacy_flag(directory, name, tmp_path):
    model, series = load_model_and_series(directory, name)
    model.save(tmp_path)
    loaded = UnifiedVAE.load(tmp_path)
    assert_frame_equal(loaded.detect(series), model.detect(series), check_exact=True)
    assert model.is_legacy_ == loaded.is_legacy_ == (name in LEGACY_NAMES)
    for path in (directory / name, tmp_path):
        assert is_legacy_model((path / "model.json").read_bytes()) == (name in LEGACY_NAMES)


@pytest.mark.parametrize("model_json", [b"", b"[]", b"\xff", b'{"layout": 1}'])
def test_invalid_metadata_is_not_legacy(model_json):
    assert not is_legacy_model(model_json)


def test_metadata_module_does_not_import_torch():
    code = "import sys, ldaad_core.series.metadata; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_gap_has_the_score_zero(directory):
    model, series = load_model_and_series(directory, "tuned")
    series.iloc[100:110] = np.nan
    assert (model.detect(series).score.iloc[100:110] == 0).all()


def test_explain_gives_the_scores_and_the_mark(directory):
    model, series = load_model_and_series(directory, "tuned")
    result, explanation = model.detect(series), model.explain(series)
    np.testing.assert_allclose(explanation.contributions.sum(axis=1), result.score, atol=1e-4)
    assert explanation.mark == 0
    assert model.resembles(series, [result.p_false_alarm.argmax(), 0]) == [0, None]


@pytest.mark.parametrize(("name", "threshold"), [("seasonal", None), ("tuned", 2.5)])
def test_fine_tune_refits_with_the_same_parameters(directory, name, threshold, tmp_path):
    model, series = load_model_and_series(directory, name)
    marks = mark_highest_score(model, series)
    tuned = model.fine_tune(series, marks, threshold=threshold)
    refitted = UnifiedVAE(model.window_, model.network, random_state=0).fit(series)
    expected = refitted.fine_tune(series, marks, threshold=threshold)
    assert_frame_equal(tuned.detect(series), expected.detect(series), check_exact=True)
    assert tuned.threshold_ == (threshold or refitted.threshold_)
    assert (model.is_legacy_, tuned.is_legacy_) == (True, False)
    assert "0.1.0" in tuned.notes_[-1]
    tuned.save(tmp_path)
    assert UnifiedVAE.load(tmp_path).notes_ == tuned.notes_
    assert not is_legacy_model((tmp_path / "model.json").read_bytes())


def test_fine_tune_refits_an_lstm_as_an_lstm(directory):
    model, series = load_model_and_series(directory, "lstm")
    # Stopped before training, which is slow for an LSTM.
    patch = mock.patch.object(UnifiedVAE, "fit", autospec=True, side_effect=InterruptedError)
    with patch as fit, pytest.raises(InterruptedError):
        model.fine_tune(series, mark_highest_score(model, series))
    assert fit.call_args.args[0].get_params() == model.get_params()


def test_fine_tune_rejects_a_history_that_is_too_short_to_refit(directory):
    model, series = load_model_and_series(directory, "dense")
    with pytest.raises(InputError, match=r"0\.1\.0.*too short.*100 rows.*at least 128"):
        model.fine_tune(series[:100], mark_highest_score(model, series))


def test_independent_rows_are_tuned_without_a_refit(directory):
    model, rows = load_model_and_series(directory, "window-1")
    marks = pd.DataFrame({"start": [50], "end": [50], "kind": ["false_alarm"]})
    before, after = model.detect(rows), model.fine_tune(rows, marks).detect(rows)
    assert after.score.equals(before.score)
    assert before.alarm[50] and not after.alarm[50]
