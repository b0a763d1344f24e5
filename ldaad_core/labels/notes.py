"""The user-facing sentences of `LDAAD.notes_`."""

import numpy as np
import pandas as pd

from ldaad_core.labels.calibration.posterior import LabelPosterior
from ldaad_core.labels.preprocessing.dataset import MIN_CLASS_ROWS, Dataset

MAX_LISTED_CLASSES = 5


def build_data_notes(data: Dataset, is_conflicting: np.ndarray) -> list[str]:
    """Notes on small classes, conflicting duplicates and missing labels."""
    notes = _format_class_note(
        data.classes[data.class_counts < MIN_CLASS_ROWS],
        f"Too small to judge, with fewer than {MIN_CLASS_ROWS} rows: {{}}. "
        "These labels are left alone.",
    )
    if is_conflicting.any():
        notes.append(
            f"{_format_row_count(is_conflicting)} have the same features as a row with another "
            "label. Either one of the labels is wrong, or the features miss what sets the rows "
            "apart."
        )
    return notes + _build_unlabelled_notes(~data.is_labelled)


def build_no_votes_notes(has_no_votes: np.ndarray) -> list[str]:
    note = (
        f"{_format_row_count(has_no_votes)} could not be judged: with their group, time or copies "
        "held out, none of their class was left to learn from. If a group or time column is set, "
        "choose another, or none."
    )
    return [note] if has_no_votes.any() else []


def report_excluded_rows(
    notes: list[str], is_unlabelled: np.ndarray, is_excluded: np.ndarray
) -> list[str]:
    """Correct the `notes` of a fit whose missing labels, `is_unlabelled`, include exclusions."""
    if not is_excluded.any():
        return notes
    return [
        *(note for note in notes if note not in _build_unlabelled_notes(is_unlabelled)),
        *_build_unlabelled_notes(is_unlabelled & ~is_excluded),
        f"Excluded in the review, and not learned from: {_format_row_count(is_excluded)}.",
    ]


def _build_unlabelled_notes(is_unlabelled: np.ndarray) -> list[str]:
    note = f"No label is given for {_format_row_count(is_unlabelled)}. "
    return [f"{note}Each is kept, with a proposal."] if is_unlabelled.any() else []


def build_inverted_notes(classes: pd.Index) -> list[str]:
    return _format_class_note(
        classes,
        "Your model gives {} a lower probability in the rows with that label than in the others, "
        "so no label is changed. Check that each column of probabilities belongs to its class.",
    )


def build_posterior_notes(data: Dataset, posterior: LabelPosterior) -> list[str]:
    """Notes on why suspects are left to a reviewer."""
    protection = posterior.protection
    if protection.is_uninformative:
        return [
            "The model can hardly tell the classes apart: the features say little about the label, "
            "or the labels are too noisy to learn from. The ranking is rough, and no label is "
            "changed without a reviewer."
        ]
    p_given = posterior.probabilities[np.arange(len(data.given)), data.given]
    suspect_codes = data.given[data.is_judgeable & (p_given < 0.5)]
    has_suspects = np.bincount(suspect_codes, minlength=len(data.classes)) > 0
    if (protection.may_be_overlap & has_suspects).any():
        return [
            "The suspects may be right labels in classes that overlap. They are ranked for review, "
            "but none is changed without a reviewer."
        ]
    return [
        *_format_class_note(
            data.classes[protection.lacks_anchor & has_suspects],
            "The features only faintly tell {} from the other classes. These rows are ranked for "
            "review, but none is changed without a reviewer, and their probabilities are rough.",
        ),
        *_format_class_note(
            data.classes[protection.has_one_directional_errors & has_suspects],
            "Some rows labelled {} look normal, yet next to no normal row looks like an anomaly. "
            "They may be real anomalies that the features miss, so only a reviewer changes them.",
        ),
    ]


def _format_class_note(classes: pd.Index, template: str) -> list[str]:
    names = [f'"{name}"' for name in classes]
    suffix = (
        f" and {len(names) - MAX_LISTED_CLASSES} more" if len(names) > MAX_LISTED_CLASSES else ""
    )
    return [template.format(", ".join(names[:MAX_LISTED_CLASSES]) + suffix)] if names else []


def _format_row_count(mask: np.ndarray) -> str:
    return f"{mask.sum():,} {'row' if mask.sum() == 1 else 'rows'}"
