"""The label model for tables whose labels come in runs: its stages, and its result."""

import numpy as np
from scipy.special import expit, logit

from ldaad_core.label_runs import has_label_runs
from ldaad_core.labels.estimate import LabelEstimate
from ldaad_core.labels.events import evidence
from ldaad_core.labels.events.anomaly_types import pool_anomaly_types
from ldaad_core.labels.events.pooling import pool_evidence
from ldaad_core.labels.events.recording import Recording
from ldaad_core.labels.events.scorer import EventScorer
from ldaad_core.labels.events.timeline import Timeline
from ldaad_core.labels.preprocessing.dataset import MIN_CLASS_ROWS, Dataset
from ldaad_core.progress import ProgressCallback

NOTE = (
    "The labels come in runs, so wrong labels were sought as whole events. An event that looks "
    "normal may be a real anomaly that the features miss, so only a reviewer changes an anomaly's "
    "label."
)


def has_events(data: Dataset, timeline: Timeline, normal_code: int) -> bool:
    """Whether anomaly labels come in runs along `timeline`, as they do from tickets."""
    given = data.given[timeline.rows]
    is_anomaly = (given != normal_code)[given >= 0].astype(int)
    if np.bincount(is_anomaly, minlength=2).min() < MIN_CLASS_ROWS:
        return False
    return has_label_runs(timeline.devices[given >= 0], timeline.times[given >= 0], is_anomaly)


def fit_event_model(
    data: Dataset,
    timeline: Timeline,
    normal_code: int,
    own_votes: np.ndarray | None,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: ProgressCallback,
) -> LabelEstimate:
    """Judge the rows of `timeline`. `own_votes` (n_rows, n_classes) replace the classifiers."""
    rows, given = timeline.rows, data.given[timeline.rows]
    is_anomaly = (given >= 0) & (given != normal_code)
    recording = Recording(timeline.devices, is_anomaly, given >= 0, data.trusted[rows])
    anomaly_codes = np.delete(np.arange(len(data.classes)), normal_code)
    types = np.where(is_anomaly, np.searchsorted(anomaly_codes, given), -1)
    if own_votes is None:
        scorer = EventScorer(data.features, rows, recording, rng, n_jobs)
        log_ratios, p_anomaly = scorer.run_passes(progress)
        type_votes = scorer.predict_types(types, p_anomaly, len(anomaly_codes))
    else:
        type_votes = own_votes[rows][:, anomaly_codes]
        has_votes = own_votes.any(axis=1)[rows]
        anomaly_votes = np.where(has_votes, type_votes.sum(axis=1), is_anomaly.mean())
        scores = [logit(anomaly_votes.clip(1e-4, 1 - 1e-4))]
        log_ratios = evidence.combine_scores(scores, recording, recording.row_weights, rng)
        p_anomaly = pool_evidence(recording, log_ratios)
        type_votes = (type_votes + 1e-9) / (type_votes + 1e-9).sum(axis=1, keepdims=True)

    def expand_to_table(p_anomaly: np.ndarray, type_shares: np.ndarray) -> np.ndarray:
        table = np.tile(data.class_counts / data.class_counts.sum(), (len(data.given), 1))
        table[rows] = np.insert(type_shares * p_anomaly[:, None], normal_code, 1 - p_anomaly, 1)
        return table

    type_shares = pool_anomaly_types(recording, types, type_votes, p_anomaly)
    log_odds = np.log(is_anomaly.sum() / recording.is_normal.sum())
    has_time = np.zeros(len(data.given), bool)
    has_time[rows] = True
    notes = [NOTE]
    if not has_time.all():
        notes.append(f"Rows without a time ({(~has_time).sum():,}) were not judged.")
    return LabelEstimate(
        expand_to_table(p_anomaly, type_shares),
        expand_to_table(expit(log_ratios + log_odds), type_votes),
        data.is_judgeable & has_time,
        anomaly_codes.tolist(),
        notes,
    )
