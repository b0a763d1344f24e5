"""The trained and the fine-tuned model of a live series, and the scores that they give."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ldaad_core.flows.alarms.archives.archive import ModelFiles
from ldaad_core.flows.alarms.marks import build_mark_table
from ldaad_core.flows.alarms.runs.pipeline import (
    TrainingRequest,
    load_model,
    load_or_fit_model,
    serialize_model,
)
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.flows.monitoring.interpretations import serialize_interpretations
from ldaad_core.progress import ProgressCallback
from ldaad_core.series.model import UnifiedVAE
from ldaad_core.workspace.records import Mark

TUNED_PREFIX = "tuned/"


@dataclass(frozen=True)
class SeriesModels:
    """`tuned` is None while the series has no marks."""

    base: UnifiedVAE
    tuned: UnifiedVAE | None = None

    @classmethod
    def load(cls, files: ModelFiles) -> Self:
        tuned_files = {
            name.removeprefix(TUNED_PREFIX): content
            for name, content in files.items()
            if name.startswith(TUNED_PREFIX)
        }
        return cls(load_model(files), load_model(tuned_files) if tuned_files else None)

    @property
    def current(self) -> UnifiedVAE:
        return self.tuned or self.base

    def serialize(self) -> ModelFiles:
        tuned_files = serialize_model(self.tuned) if self.tuned else {}
        prefixed_files = {TUNED_PREFIX + name: content for name, content in tuned_files.items()}
        if self.tuned:
            prefixed_files |= serialize_interpretations(self.tuned.interpretations_)
        return serialize_model(self.base) | prefixed_files

    def apply_marks(self, frame: pd.DataFrame, marks: Collection[Mark], threshold: float) -> Self:
        if not marks:
            return type(self)(self.base)
        table = build_mark_table(marks, TimeAxis.from_index(frame.index))
        return type(self)(self.base, self.base.fine_tune(frame, table, threshold=threshold))

    def write_base_scores(self, frame: pd.DataFrame, rows: np.ndarray) -> None:
        """Fill in the untuned model's results for `rows`, the last rows of `frame`."""
        rows["base_score"] = _write_explanation(self.base, frame, rows)

    def write_tuned_scores(
        self, frame: pd.DataFrame, rows: np.ndarray, first_index: int
    ) -> pd.Series | None:
        """Fill `score` and `p_false_alarm` from `first_index` on. Returns each row's mark id."""
        written_rows = rows[first_index:]
        if self.tuned is None:
            written_rows["score"] = written_rows["base_score"]
            written_rows["p_false_alarm"] = 0 * written_rows["base_score"]  # NaN without a score
            return None
        result = self.tuned.detect(frame, known_score=rows["base_score"], include_marks=True)
        for name in ("score", "p_false_alarm"):
            written_rows[name] = result[name].to_numpy()[first_index:]
        # A new normal or an incident's repeat changes the score, and with it the band and the kind.
        is_changed = np.abs(written_rows["score"] - written_rows["base_score"]) > 1e-4
        if is_changed.any():
            _write_explanation(self.tuned, frame, written_rows[is_changed.argmax() :])
        return result["mark"]


def _write_explanation(model: UnifiedVAE, frame: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Fill in the band, shares and kinds of `rows`, the last rows of `frame`. Returns the scores.

    The contributions sum to the score, which saves a second pass for `detect`.
    """
    explanation = model.explain(frame, frame.index[-len(rows)])
    contributions = explanation.contributions.to_numpy()
    score = contributions.sum(1)
    rows["lower"], rows["upper"] = explanation.lower.to_numpy(), explanation.upper.to_numpy()
    rows["shares"] = np.nan_to_num(255 * contributions / score[:, None].clip(1e-30)).round()
    rows["kind"] = explanation.kinds.array.codes
    return score


def fit_model_files(request: TrainingRequest, progress: ProgressCallback) -> ModelFiles:
    return serialize_model(load_or_fit_model(request, progress))
