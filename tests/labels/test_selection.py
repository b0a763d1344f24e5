import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.labels.selection import Selection, apply_actions, build_report


def select_action(label, shares, is_high_risk=False, **thresholds):
    """Return the action for one row in a table with 60 other rows of probability 1."""
    labels = np.r_[label, np.arange(60) % 3]
    probabilities = np.vstack([shares, np.eye(3)[labels[1:]]])
    risk, judged = np.full(61, is_high_risk), np.ones(61, bool)
    return build_report(probabilities, labels, risk, judged, Selection(**thresholds))["action"][0]


@pytest.mark.parametrize(
    ("label", "shares", "expected"),
    [
        (0, [0.15, 0.85, 0], "relabel"),
        (1, [0.85, 0.15, 0], "keep"),
        (1, [0.95, 0.05, 0], "relabel"),
        (1, [0, 0.15, 0.85], "relabel"),
        (0, [0.4, 0.6, 0], "drop"),
        (1, [0.6, 0.4, 0], "keep"),
        (1, [0.5, 0.05, 0.45], "drop"),
    ],
)
def test_removing_an_anomaly_requires_a_higher_threshold(label, shares, expected):
    assert select_action(label, shares) == expected


def test_a_protected_class_is_never_changed():
    assert select_action(1, [1, 0, 0], protected=[1]) == "keep"


@pytest.mark.parametrize(
    ("is_high_risk", "shares", "expected"),
    [
        (True, [0.2, 0.8, 0], "relabel"),
        (True, [0.8, 0.2, 0], "keep"),
        (True, [0.7, 0.3, 0], "drop"),
        (False, [0.6, 0.4, 0], "keep"),
        (False, [0.5, 0.5, 0], "drop"),
        (False, [0, 1, 0], "drop"),
    ],
)
def test_paper_thresholds_select_the_action(is_high_risk, shares, expected):
    assert select_action(0, shares, is_high_risk, method="paper", th_r=0.7, th_g=0.5) == expected


def test_max_loss_limits_changes_to_a_class():
    p_correct = np.linspace(0.04, 0.09, 100)
    all_rows = np.ones(100, bool)
    report = build_report(
        np.c_[1 - p_correct, p_correct], np.ones(100, int), all_rows, all_rows, Selection()
    )
    lost = p_correct[report["action"] != "keep"]
    assert 0 < lost.sum() <= Selection.max_loss * p_correct.sum()


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 999), st.sampled_from(["calibrated", "paper"]), st.floats(0, 1))
def test_reports_are_consistent_at_any_threshold(seed, method, threshold):
    rng = np.random.default_rng(seed)
    labels, (is_high_risk, judged) = rng.integers(-1, 3, 40), rng.random((2, 40)) < 0.7
    selection = Selection(method, 0, (), threshold, threshold, threshold, 1.0, threshold, threshold)
    report = build_report(rng.dirichlet([0.3] * 3, 40), labels, is_high_risk, judged, selection)
    is_unjudged, is_unchanged = ~judged | (labels < 0), report["proposed"] == labels
    assert (report["action"][is_unjudged] == "keep").all()
    assert (report["p_wrong"][is_unjudged] == 0).all()
    assert (report["action"][is_unchanged] != "relabel").all()
    np.testing.assert_allclose(
        report["confidence"][is_unchanged], 1 - report["p_wrong"][is_unchanged]
    )


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_apply_actions_matches_rows_by_position_and_copies_the_labels(dtype):
    labels = pd.Series(["a", "a", "b", None], index=[3, 3, 1, 0], dtype=dtype)
    report = pd.DataFrame({"proposed": list("bbab"), "action": ["keep", "relabel", "drop", "keep"]})
    final = apply_actions(labels, report)
    expected = pd.Series(["a", "b", "b", None], index=labels.index, dtype=dtype)
    pd.testing.assert_series_equal(final.labels, expected)
    assert final.is_kept.tolist() == [True, True, False, True]
    assert labels.iloc[1] == "a"


def test_selection_does_not_import_scikit_learn():
    code = "import sys, ldaad_core.labels.selection; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
