"""From probabilities to a report and final labels. Changing a threshold needs no refit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

UNLABELLED = -1
# Rows with a higher `p_wrong` are changed regardless of `Selection.max_loss`.
MAX_LOSS_EXEMPT_P_WRONG = 0.97


@dataclass(frozen=True)
class Selection:
    """Thresholds of automatic cleaning. The field names are stored in run summaries.

    Parameters
    ----------
    method : {"calibrated", "paper"}
        Which of the thresholds below apply.
    normal : int
        Code of the normal class. Every other class is an anomaly.
    protected : sequence of int
        Calibrated: codes of the classes whose rows are changed only by a reviewer.
    relabel_above : float
        Calibrated: a row is relabelled if the proposed label's confidence is higher.
    drop_above : float
        Calibrated: a row that is not relabelled is dropped if `p_wrong` is higher.
    anomaly_above : float
        Calibrated: additional threshold for dropping an anomaly or relabelling it as normal.
    max_loss : float
        Calibrated: the largest expected share of a class's correct labels that may be lost.
    th_r : float
        Paper: a high-risk row takes the winning label if its share of votes is higher.
    th_g : float
        Paper: a low-risk row stays if its label's share of votes is higher.

    Examples
    --------
    >>> probabilities = np.array([[1.0, 0.0], [0.0, 1.0], [0.1, 0.9], [0.8, 0.2]])
    >>> given, all_rows = np.array([0, 1, 0, 1]), np.ones(4, bool)
    >>> report = build_report(probabilities, given, ~all_rows, all_rows, Selection())
    >>> report["action"].tolist()
    ['keep', 'keep', 'relabel', 'keep']
    """

    method: str = "calibrated"
    normal: int = 0
    protected: Sequence[int] = ()
    relabel_above: float = 0.8
    drop_above: float = 0.5
    anomaly_above: float = 0.9
    max_loss: float = 0.2
    th_r: float = 0.7
    th_g: float = 0.7

    def __post_init__(self) -> None:
        # JSON deserialises the tuple as a list.
        object.__setattr__(self, "protected", tuple(self.protected))


@dataclass(frozen=True)
class FinalLabels:
    """Labels after relabelling, with the given dtype and index, and the mask of kept rows."""

    labels: pd.Series
    is_kept: np.ndarray

    def to_codes(self) -> np.ndarray:
        """Return integer `labels` as an array, with UNLABELLED for dropped rows."""
        return np.where(self.is_kept, self.labels, UNLABELLED)


def build_report(
    probabilities: np.ndarray,
    given: np.ndarray,
    high_risk: np.ndarray,
    judged: np.ndarray,
    selection: Selection,
) -> pd.DataFrame:
    """Apply the thresholds in `selection` to class probabilities.

    Parameters
    ----------
    probabilities : array of shape (n_rows, n_classes)
        Probability of each true label.
    given : array of shape (n_rows,)
        Class codes; -1 where a row has no label.
    high_risk, judged : bool arrays of shape (n_rows,)
        The risk split, and the rows whose label may be changed.
    selection : Selection
        The method and its thresholds.

    Returns
    -------
    DataFrame
        Columns `risk`, `proposed` (a class code), `confidence`, `p_wrong` and `action`.
    """
    probabilities, given = np.asarray(probabilities), np.asarray(given)
    high_risk, is_labelled = np.asarray(high_risk, bool), given != UNLABELLED
    judged = np.asarray(judged, bool) & is_labelled
    rows, top_codes = np.arange(len(given)), probabilities.argmax(axis=1)
    p_given = np.where(judged, probabilities[rows, given], is_labelled).astype(float)
    p_top = probabilities[rows, top_codes].astype(float)
    is_given_top = is_labelled & (p_given >= p_top)
    proposed = np.where(is_given_top, given, top_codes)
    confidence = np.where(is_given_top, p_given, p_top)
    p_wrong = np.where(judged, 1 - p_given, 0.0).clip(0, 1)
    if selection.method == "paper":
        should_drop = np.where(high_risk, confidence <= selection.th_r, p_given <= selection.th_g)
        should_relabel = high_risk & ~is_given_top & ~should_drop
    else:
        should_relabel, should_drop = _select_calibrated_actions(
            given, proposed, confidence, p_wrong, selection
        )
    action = np.select([judged & should_relabel, judged & should_drop], [1, 2], 0)
    return pd.DataFrame(
        {
            "risk": pd.array(["low", "high"], "str").take(high_risk.astype(int)),
            "proposed": proposed,
            "confidence": confidence,
            "p_wrong": p_wrong,
            "action": pd.array(["keep", "relabel", "drop"], "str").take(action),
        }
    )


def apply_actions(given: pd.Series | np.ndarray, report: pd.DataFrame) -> FinalLabels:
    """Keep, relabel or drop each label in `given`, as `report["action"]` specifies.

    Rows are matched by position. `given` and `report["proposed"]` must both hold labels or both
    hold class codes. `given` is not modified.

    Examples
    --------
    >>> report = pd.DataFrame({"proposed": [1, 1, 1], "action": ["keep", "relabel", "drop"]})
    >>> apply_actions(np.array([0, 0, 0]), report).to_codes().tolist()
    [0, 1, -1]
    """
    labels = pd.Series(given).copy()
    relabelled_rows = np.flatnonzero(report["action"] == "relabel")
    labels.iloc[relabelled_rows] = report["proposed"].array[relabelled_rows]
    return FinalLabels(labels, (report["action"] != "drop").to_numpy())


def _select_calibrated_actions(
    given: np.ndarray,
    proposed: np.ndarray,
    confidence: np.ndarray,
    p_wrong: np.ndarray,
    selection: Selection,
) -> tuple[np.ndarray, np.ndarray]:
    is_anomaly = given != selection.normal
    becomes_normal = is_anomaly & (proposed == selection.normal)
    should_relabel = (proposed != given) & (confidence > selection.relabel_above)
    should_relabel &= ~becomes_normal | (confidence > selection.anomaly_above)
    should_drop = (p_wrong > selection.drop_above) & (
        ~is_anomaly | (p_wrong > selection.anomaly_above)
    )
    is_candidate = (should_relabel | should_drop) & ~np.isin(given, selection.protected)
    is_allowed = _limit_class_loss(given, p_wrong, is_candidate, selection.max_loss)
    return should_relabel & is_allowed, should_drop & is_allowed


def _limit_class_loss(
    given: np.ndarray, p_wrong: np.ndarray, is_candidate: np.ndarray, max_loss: float
) -> np.ndarray:
    """Mask of the candidates, by descending `p_wrong`, that stay within `max_loss` per class."""
    is_allowed = is_candidate.copy()
    for code in np.unique(given[is_candidate]):
        is_member = given == code
        rows = np.flatnonzero(is_member & is_candidate)
        rows = rows[np.argsort(-p_wrong[rows], kind="stable")]
        is_allowed[rows] = np.cumsum(1 - p_wrong[rows]) <= max_loss * (1 - p_wrong[is_member]).sum()
    return is_allowed | (is_candidate & (p_wrong > MAX_LOSS_EXEMPT_P_WRONG))
