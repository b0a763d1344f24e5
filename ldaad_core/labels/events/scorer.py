"""Alternates between training classifiers on views of the rows and pooling their evidence."""

import numpy as np
from scipy.special import expit

from ldaad_core.labels.events import evidence
from ldaad_core.labels.events.pooling import pool_evidence
from ldaad_core.labels.events.recording import Recording
from ldaad_core.labels.events.views import ViewBuilder, Views, compute_stride
from ldaad_core.progress import ProgressCallback, ignore_progress, scale_progress

PASS_COUNT = 2


class EventScorer:
    """Scores `features[rows]`, which are in the order of `recording`."""

    def __init__(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        recording: Recording,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self._features, self._rows, self._recording = features, rows, recording
        self._rng, self._n_jobs = rng, n_jobs
        self._stride = stride = compute_stride(recording, features.shape[1])
        self._blocks = evidence.assign_blocks(recording)[::stride]
        self._can_train = all(
            len(np.unique(self._blocks[mask[::stride]])) > 1
            for mask in (recording.is_anomaly, recording.is_normal)
        )

    def run_passes(self, progress: ProgressCallback) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's evidence, averaged over the passes, and its probability of an anomaly.

        In the first pass a device's baseline comes from all its rows: one from the rows labelled
        normal would make a long omitted event normal by definition. Later passes take it from the
        rows that look most normal, and give suspects less weight in training.
        """
        recording, mean_log_ratios = self._recording, np.zeros(len(self._rows))
        weights, baseline_weights = recording.row_weights, np.ones(len(self._rows))
        for index in range(PASS_COUNT):
            start, middle, stop = (index + np.array([0, 0.5, 1])) / PASS_COUNT
            scores = self._score_views(
                weights, baseline_weights, True, scale_progress(progress, start, middle)
            )
            if recording.devices[-1] > 0 and self._can_train:
                shared_weights = baseline_weights * recording.is_normal
                scores += self._score_views(
                    weights, shared_weights, False, scale_progress(progress, middle, stop)
                )
            log_ratios = evidence.combine_scores(scores, recording, weights, self._rng)
            mean_log_ratios += (log_ratios - mean_log_ratios) / (index + 1)
            del scores, log_ratios  # The next pass's views set the peak memory.
            p_anomaly = pool_evidence(recording, mean_log_ratios)
            p_correct = np.where(recording.is_anomaly, p_anomaly, 1 - p_anomaly)
            weights = recording.row_weights * (p_correct**2 + 1e-6)
            baseline_weights = ((1 - p_anomaly) * expit(-mean_log_ratios)) ** 2
        return mean_log_ratios, p_anomaly

    def predict_types(
        self, types: np.ndarray, p_anomaly: np.ndarray, type_count: int
    ) -> np.ndarray:
        """Out-of-fold shares (n_rows, type_count) of the anomaly classes, given an anomaly."""
        if type_count == 1:
            return np.ones((len(types), 1))
        views = self._build_views((1 - p_anomaly) ** 2, True, ignore_progress)
        weights = self._recording.row_weights * p_anomaly * (types >= 0)
        votes = self._predict_rows(views.take_rows, types.clip(0), weights)
        return np.pad(votes, ((0, 0), (0, type_count - votes.shape[1])))

    def _score_views(
        self,
        weights: np.ndarray,
        baseline_weights: np.ndarray,
        is_per_device: bool,
        progress: ProgressCallback,
    ) -> list[np.ndarray]:
        views = self._build_views(baseline_weights, is_per_device, progress)
        # The plain size of the deviations needs no training, so it works with a single ticket.
        scores = [self._expand_to_rows(views.summaries.mean(axis=0))] if is_per_device else []
        models = [(views.take_rows, False), (views.take_summaries, False)]
        models += [(views.take_rows, True)] if is_per_device else []
        targets = self._recording.is_anomaly.astype(np.int8)
        for read_rows, is_linear in models if self._can_train else []:
            progress(1.0, "Learning what an event looks like")
            probabilities = self._predict_rows(read_rows, targets, weights, is_linear)
            scores.append(evidence.convert_to_logits(probabilities[:, 1]))
        return scores

    def _build_views(
        self, baseline_weights: np.ndarray, is_per_device: bool, progress: ProgressCallback
    ) -> Views:
        builder = ViewBuilder(self._recording, baseline_weights, is_per_device, self._rng)
        return builder.build_views(self._features, self._rows, self._stride, progress)

    def _predict_rows(
        self,
        read_rows: evidence.RowMapping,
        targets: np.ndarray,
        weights: np.ndarray,
        is_linear: bool = False,
    ) -> np.ndarray:
        targets, weights = targets[:: self._stride], weights[:: self._stride]
        probabilities = evidence.predict_out_of_fold(
            read_rows, targets, weights, self._blocks, self._rng, self._n_jobs, is_linear
        )
        return self._expand_to_rows(probabilities)

    def _expand_to_rows(self, values: np.ndarray) -> np.ndarray:
        return values.repeat(self._stride, axis=0)[: len(self._rows)]
