"""Out-of-sample probabilities from the user's own model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from ldaad_core import LDAAD
from ldaad_core.errors import InputError
from tests.labels.synthetic import flip_labels, make_clusters

CLASS_NAMES = np.array(["fault", "ok", "worn"])
UNIFORM = np.full((40, 2), 0.5)


@pytest.fixture(scope="module")
def own_model_data():
    """The features passed to LDAAD are uninformative, so only `pred_probs` can rank the errors."""
    X, truth = make_clusters([150, 300, 150])
    y = flip_labels(truth, 0.1)
    pred_probs = cross_val_predict(LogisticRegression(), X, y, method="predict_proba")
    return X[:, -1:], CLASS_NAMES[y], pred_probs, y != truth


def test_pred_probs_replace_the_votes(own_model_data):
    X, y, pred_probs, is_wrong = own_model_data
    cleaner = LDAAD(random_state=0).fit(X, y, pred_probs=pred_probs)
    np.testing.assert_allclose(cleaner.votes_, pred_probs)
    assert average_precision_score(is_wrong, cleaner.report_["p_wrong"]) > 0.97
    assert cleaner.n_wrong_ == pytest.approx(is_wrong.sum(), rel=0.2)


def test_frame_columns_are_matched_by_name_and_may_be_rounded(own_model_data):
    X, y, pred_probs, _ = own_model_data
    frame = pd.DataFrame(pred_probs.round(2), columns=CLASS_NAMES).assign(absent=0.0).iloc[:, ::-1]
    cleaner = LDAAD(random_state=0)
    cleaner.fit_resample(X, y, pred_probs=frame)
    np.testing.assert_allclose(cleaner.votes_, pred_probs, atol=0.02)


@pytest.mark.parametrize("order", [[1, 0, 2], [2, 1, 0], [1, 2, 0]])
def test_swapped_columns_are_reported_and_change_no_label(own_model_data, order):
    X, y, pred_probs, _ = own_model_data
    cleaner = LDAAD(random_state=0).fit(X, y, pred_probs=pred_probs[:, order])
    assert "each column of probabilities belongs to its class" in cleaner.notes_[0]
    assert (cleaner.report_["action"] == "keep").all()


def test_unlabelled_rows_need_no_probabilities(own_model_data):
    X, y, pred_probs, _ = own_model_data
    is_unlabelled = np.arange(len(y)) < 5
    pred_probs = np.where(is_unlabelled[:, None], np.nan, pred_probs)
    report = LDAAD().fit(X, pd.Series(y).mask(is_unlabelled), pred_probs=pred_probs).report_
    assert report.notna()[["confidence", "p_wrong"]].all(axis=None)
    assert (report["action"][is_unlabelled] == "keep").all()


@pytest.mark.parametrize(
    ("pred_probs", "message"),
    [
        (UNIFORM[:30], "40 rows but `pred_probs` has 30"),
        (UNIFORM[:, 0], "one column per class"),
        (np.full((40, 4), 0.25), "4 column.* but `y` has 2 classes"),
        (UNIFORM * 100, "has 50 in row 1"),
        (UNIFORM * np.nan, "missing value in row 1"),
        (UNIFORM / 2, "sums to 0.5"),
        (np.full((40, 2), "high"), "not a table of numbers"),
        (pd.DataFrame(UNIFORM, columns=["0", "other"]), "no columns named 1"),
        (pd.DataFrame(UNIFORM, columns=[0, 0]), "2 columns named 0"),
        (pd.DataFrame(UNIFORM)[::-1], "another order"),
    ],
)
def test_invalid_pred_probs_error_names_its_cause(pred_probs, message):
    with pytest.raises(InputError, match=message):
        LDAAD().fit(np.eye(40), np.arange(40) % 2, pred_probs=pred_probs)


def test_paper_method_rejects_pred_probs():
    with pytest.raises(InputError, match="method='paper'"):
        LDAAD(method="paper").fit(np.eye(40), np.arange(40) % 2, pred_probs=UNIFORM)
