"""The files of a fine-tune: the rows that its marks change, and how it interpreted each mark."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from msgspec import structs

from ldaad_core.flows.alarms.runs.score_files import (
    ExplanationArrays,
    ScoredSeries,
    create_read_error,
)

SUPPRESSION_FILE = "p.npz"
INTERPRETATIONS_FILE = "interpretations.json"
# Only a version with a new normal has it: `ExplanationArrays` from that mark to the last row.
EXPLANATION_FILE = "explanation.npz"
NO_MARK = -1


class Interpretation(NamedTuple):
    """A mark's resolved `scope`, and a `description` such as "Every day near 03:00"."""

    scope: str
    description: str


@dataclass(frozen=True, eq=False)
class Suppression:
    """A fine-tuned model's outputs at the ascending `rows`. Elsewhere they are the trained model's.

    The names of the arrays are the keys of `p.npz`.

    Attributes
    ----------
    p : `p_false_alarm` at `rows`.
    score : x at `rows`; NaN where it is the trained model's.
    mark_codes : at `rows`, the index in `mark_ids` of the responsible mark, or `NO_MARK`.
    interpretations : by mark id. Versions of earlier releases have none.
    """

    rows: np.ndarray
    p: np.ndarray
    score: np.ndarray
    mark_codes: np.ndarray
    mark_ids: np.ndarray
    interpretations: dict[str, Interpretation] = field(default_factory=dict)

    @classmethod
    def create_empty(cls) -> Self:
        integers = np.zeros(0, int)
        return cls(integers, np.zeros(0), np.zeros(0), integers, np.zeros(0, str))

    def tune_scores(self, trained_score: np.ndarray) -> np.ndarray:
        """Return x for every row; `trained_score` itself if the marks do not change it."""
        is_changed = ~np.isnan(self.score)
        if not is_changed.any():
            return trained_score
        score = np.array(trained_score)
        score[self.rows[is_changed]] = self.score[is_changed]
        return score

    def suppress_scores(self, score: np.ndarray) -> np.ndarray:
        """Return `(1 - p) * score`; `score` itself if `p` is 0 everywhere."""
        if not self.p.any():
            return score
        suppressed = np.array(score)
        suppressed[self.rows] *= 1 - self.p
        return suppressed

    def find_marks(self, rows: np.ndarray) -> np.ndarray:
        """Return the id of the responsible mark at each of `rows`, or ""."""
        codes = np.full(len(rows), NO_MARK)
        if len(self.rows):
            indices = self.rows.searchsorted(rows).clip(max=len(self.rows) - 1)
            codes = np.where(self.rows[indices] == rows, self.mark_codes[indices], NO_MARK)
        return np.array([*self.mark_ids.tolist(), ""], object)[codes]

    def replace_rows(self, other: Suppression) -> Suppression:
        """Return a copy that has the values of `other` at `other.rows`, and its interpretations."""
        is_kept = ~np.isin(self.rows, other.rows, kind="table")
        offsets = np.where(other.mark_codes == NO_MARK, 0, len(self.mark_ids))
        indices = self.rows[is_kept].searchsorted(other.rows)

        def merge_values(kept: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.insert(kept[is_kept], indices, new)

        return Suppression(
            merge_values(self.rows, other.rows),
            merge_values(self.p, other.p),
            merge_values(self.score, other.score),
            merge_values(self.mark_codes, other.mark_codes + offsets),
            np.concatenate([self.mark_ids, other.mark_ids]),
            other.interpretations,
        )


def write_suppression(directory: Path, suppression: Suppression) -> None:
    arrays = dict(vars(suppression))
    (directory / INTERPRETATIONS_FILE).write_text(json.dumps(arrays.pop("interpretations")))
    np.savez(directory / SUPPRESSION_FILE, **arrays)


def read_suppression(directory: Path) -> Suppression:
    try:
        with np.load(directory / SUPPRESSION_FILE) as arrays:
            if "peaks" in arrays:
                return _convert_earlier_format(**arrays)
            document = json.loads((directory / INTERPRETATIONS_FILE).read_bytes())
            interpretations = {key: Interpretation(*value) for key, value in document.items()}
            return Suppression(**arrays, interpretations=interpretations)
    except (OSError, ValueError, EOFError) as error:
        raise create_read_error(error) from error


def write_explanation(directory: Path, arrays: ExplanationArrays) -> None:
    np.savez(directory / EXPLANATION_FILE, **arrays)


def apply_explanation(scored: ScoredSeries, directory: Path) -> ScoredSeries:
    """Return `scored` with the band, shares and kinds of the version in `directory`."""
    try:
        with np.load(directory / EXPLANATION_FILE) as arrays:
            fields = {
                name: np.concatenate([getattr(scored, name)[..., : -tail.shape[-1]], tail], -1)
                for name, tail in arrays.items()
            }
    except FileNotFoundError:
        return scored
    except (OSError, ValueError, EOFError) as error:
        raise create_read_error(error) from error
    return structs.replace(scored, **fields)


def _convert_earlier_format(
    rows: np.ndarray, p: np.ndarray, peaks: np.ndarray, marks: np.ndarray
) -> Suppression:
    """Release 0.1.0 never changed x, and stored a mark id only at each silenced event's peak."""
    return Suppression(
        rows, p, np.full(len(rows), np.nan), pd.Index(peaks).get_indexer(rows), marks
    )
