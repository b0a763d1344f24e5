"""The engine for independent rows (`window=1`)."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError

HISTORY_ROW_COUNT, EMPTY_ROW = 400, 402
MARKS = pd.DataFrame({"start": [400], "end": [409], "kind": ["false_alarm"]})


@pytest.fixture(scope="module")
def rows():
    """Rows 400 to 449 share one fault, and the later rows another."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 9)) + rng.normal(0, 0.1, (500, 9))
    values[400:450, 0] += 8
    values[450:, 5] -= 8
    values[[7, EMPTY_ROW]] = values[10, 1:] = np.nan
    return pd.DataFrame(values)


@pytest.fixture(scope="module", params=["dense", "lstm"])
def model(request, rows):
    return UnifiedVAE(1, request.param, random_state=0).fit(rows[:HISTORY_ROW_COUNT])


@pytest.fixture(scope="module")
def tuned(model, rows):
    return model.fine_tune(rows, MARKS)


def test_only_a_row_without_values_has_no_score(tuned, rows):
    result = tuned.detect(rows)
    assert result.index[result.score.isna()].tolist() == [7, EMPTY_ROW]
    assert result.loc[EMPTY_ROW, ["p_false_alarm", "suppressed"]].isna().all()
    assert not result.alarm[EMPTY_ROW]


def test_contributions_sum_to_the_score(model, rows):
    contributions = model.explain(rows).contributions.sum(axis=1, skipna=False)
    np.testing.assert_allclose(contributions, model.detect(rows).score, rtol=1e-4, atol=1e-6)


def test_the_result_of_a_row_does_not_depend_on_other_rows(tuned, rows):
    subset = rows[::7]
    assert_frame_equal(tuned.detect(subset), tuned.detect(rows)[::7], atol=1e-3)


def test_a_mark_suppresses_its_repeats_and_no_other_fault(model, tuned, rows):
    assert model.detect(rows).alarm[410:].all()
    alarm = tuned.detect(rows).alarm
    assert alarm[410:450].mean() < 0.2
    assert alarm[450:].all()


def test_tuning_without_marks_removes_the_earlier_ones(model, tuned, rows):
    assert_frame_equal(tuned.fine_tune(rows, MARKS[:0]).detect(rows), model.detect(rows))


def test_a_saved_model_gives_the_same_results(model, tuned, rows, tmp_path):
    for original in (model, tuned):
        original.save(tmp_path)
        loaded = UnifiedVAE.load(tmp_path)
        assert (loaded.window_, loaded.is_legacy_) == (1, False)
        assert_frame_equal(loaded.detect(rows), original.detect(rows), check_exact=True)


def test_a_missed_incident_alarms_once_it_is_marked(model, rows):
    row = model.detect(rows).score[:HISTORY_ROW_COUNT].rank().sub(350).abs().idxmin()
    tuned = model.fine_tune(
        rows, pd.DataFrame({"start": [row], "end": [row], "kind": ["incident"]})
    )
    repeat = rows.loc[[row]].reset_index(drop=True) + 0.005
    assert not model.detect(repeat).alarm[0]
    assert tuned.detect(repeat, include_marks=True).loc[0, ["alarm", "mark"]].tolist() == [True, 0]
    assert tuned.detect(rows).alarm.sum() == model.detect(rows).alarm.sum() + 1


def test_the_scope_once_silences_no_repeat(model, rows):
    alarm = model.fine_tune(rows, MARKS.assign(scope="once")).detect(rows).alarm
    assert not alarm[400:410].any()
    assert alarm[410:].all()


@pytest.mark.parametrize("change", [{"scope": "schedule"}, {"kind": "new_normal"}], ids=str)
def test_marks_that_need_an_order_are_refused(model, rows, change):
    with pytest.raises(InputError, match="window=1"):
        model.fine_tune(rows, MARKS.assign(**change))
