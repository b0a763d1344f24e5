"""Fine-tunes a network on a set of marks, reading only their rows."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ldaad_core.progress import ProgressCallback, scale_progress
from ldaad_core.series.feedback.feedback import RAISED_SCORE
from ldaad_core.series.feedback.marks import ALWAYS, AUTO, FALSE_ALARM, INCIDENT, Mark
from ldaad_core.series.feedback.scopes import ALWAYS_DESCRIPTION
from ldaad_core.series.metadata import Conflict, Interpretation, MissedIncident, TuningResult
from ldaad_core.series.rows.feedback import RowFeedback
from ldaad_core.series.rows.joint_training import train_jointly
from ldaad_core.series.rows.network import Network, compute_score, compute_strength

# Of a longer mark only this much is read, so that time does not grow with the data.
MAX_MARK_ROWS, MAX_MARK_CELLS = 50_000, 5_000_000
# The examples that the marks share out, and the least for each.
EXAMPLE_BUDGET, MIN_EXAMPLE_COUNT = 4000, 4
# An incident's examples are its highest scores, because a wide mark also covers normal rows.
MIN_INCIDENT_PEAK_SHARE = 0.7
# In units of the noise: a row without a larger error is quiet.
MIN_ERROR = 0.5
# An incident's repeats lie within this share of its distance from the nearest unlike row.
RADIUS_SHARE, MIN_RADIUS = 0.5, 1e-2
# A row is far from the marks if its cosine is this much below theirs with one another.
COSINE_MARGIN = 0.5
USUAL_SCORE_QUANTILE = 0.25
# The logit's offset is this factor times the marks' variety over their count, up to the maximum.
OFFSET_FACTOR, MAX_OFFSET = 35.0, 2.5


def tune_network(
    network: Network,
    read_rows: Callable[[slice], Tensor],
    marks: Sequence[Mark],
    tuning: TuningResult,
    seed: int,
    progress: ProgressCallback,
) -> RowFeedback | None:
    """Also adds the marks' interpretations, conflicts and notes to `tuning`."""
    examples: dict[str, dict[int, Tensor]] = {FALSE_ALARM: {}, INCIDENT: {}}
    incidents = [mark.ranks for mark in marks if mark.kind == INCIDENT]
    budget = max(MIN_EXAMPLE_COUNT, EXAMPLE_BUDGET // max(1, len(marks)))
    for index, mark in enumerate(marks):
        progress(0.3 * index / len(marks), "Reading the marks")
        is_general = mark.kind == FALSE_ALARM and mark.scope in (AUTO, ALWAYS)
        if mark.ranks.start == mark.ranks.stop or not (is_general or mark.kind == INCIDENT):
            continue
        rows, peak_score = _find_examples(network, read_rows, mark, incidents, budget)
        if mark.kind == INCIDENT and peak_score <= tuning.floor:
            tuning.missed.append(MissedIncident(tuning.labels[index], peak_score))
        if not len(rows):
            tuning.notes.append(f"{mark} covers only quiet data, so it silences nothing else.")
            continue
        examples[mark.kind][index] = rows
        if is_general:
            tuning.interpretations[index] = Interpretation(ALWAYS, ALWAYS_DESCRIPTION)
    if not any(examples.values()):
        return None
    feedback = RowFeedback(copy.deepcopy(network)).to(network.noise.device)
    marked, similarity = _store_examples(feedback, network, examples, tuning.floor)
    if len(marked):
        train_jointly(feedback, network, marked, similarity, seed, scale_progress(progress, 0.3, 1))
        _report_similar_incidents(tuning, network, feedback, examples[INCIDENT])
    feedback.tuned_network.replay = network.replay[:0]
    return feedback


def _find_examples(
    network: Network,
    read_rows: Callable[[slice], Tensor],
    mark: Mark,
    incidents: Sequence[slice],
    budget: int,
) -> tuple[Tensor, float]:
    """Up to `budget` rows of `mark`, highest score first, and its peak score."""
    start = mark.ranks.start
    rows = read_rows(
        slice(
            start,
            min(mark.ranks.stop, start + min(MAX_MARK_ROWS, MAX_MARK_CELLS // len(network.noise))),
        )
    )
    residuals = network.compute_residuals(rows)
    scores, is_example = compute_score(compute_strength(residuals)), ~rows.isnan().all(1)
    if mark.kind == INCIDENT:
        is_example &= scores >= MIN_INCIDENT_PEAK_SHARE * scores.max()
    else:
        for ranks in incidents:
            is_example[max(0, ranks.start - start) : max(0, ranks.stop - start)] = False
        is_example &= (residuals[is_example].abs() > MIN_ERROR).any()
    order = scores.argsort(descending=True, stable=True)
    return rows[order[is_example[order]][:budget]], scores.max().item()


def _store_examples(
    feedback: RowFeedback,
    network: Network,
    examples: dict[str, dict[int, Tensor]],
    threshold: float,
) -> tuple[Tensor, float]:
    """Set the buffers of `feedback`. Return the false alarms, and their errors' mutual cosine."""
    ordinary = network.replay.float()
    marked, incidents = (torch.cat([ordinary[:0], *rows.values()]) for rows in examples.values())
    feedback.error_marks, feedback.incident_marks = (
        torch.from_numpy(
            np.repeat(np.array(list(rows), int), [len(part) for part in rows.values()])
        ).to(marked.device)
        for rows in examples.values()
    )
    feedback.errors, feedback.incidents = (
        network.compute_residuals(marked),
        incidents.nan_to_num(0.0),
    )
    output = network(ordinary)
    feedback.usual_hidden, feedback.usual_score = (
        output.hidden.mean(0),
        output.score.quantile(USUAL_SCORE_QUANTILE),
    )
    feedback.raised_score = ordinary.new_tensor(RAISED_SCORE * threshold)
    distances = torch.cdist(feedback.incidents, torch.cat([ordinary, marked]).nan_to_num(0.0))
    # A missed incident can be among the replayed rows itself.
    distances[distances < MIN_RADIUS] = torch.inf
    feedback.radii = (RADIUS_SHARE * distances.amin(1)).nan_to_num(posinf=0).clamp(min=MIN_RADIUS)
    directions = torch.nn.functional.normalize(feedback.errors)
    cosines = (directions @ directions.T).fill_diagonal_(-1)
    mutual = cosines.amax(1).median() if len(marked) > 1 else ordinary.new_ones(())
    feedback.min_cosine = (mutual - COSINE_MARGIN).clamp(min=0)
    feedback.logit_offset = (OFFSET_FACTOR * (1 - mutual) / max(1, len(marked))).clamp(
        max=MAX_OFFSET
    )
    return marked, max(0.0, float(mutual))


def _report_similar_incidents(
    tuning: TuningResult, network: Network, feedback: RowFeedback, incidents: dict[int, Tensor]
) -> None:
    """Add a conflict for each incident that would be silenced without its incident mark."""
    for index, rows in incidents.items():
        output = network(rows[:1])
        p, nearest = feedback.predict_false_alarms(rows[:1], output.residual)
        if (1 - p) * output.score <= tuning.floor < output.score:
            pair = tuning.labels[index], tuning.labels[int(nearest)]
            if Conflict(*pair, "overlaps") not in tuning.conflicts:
                tuning.conflicts.append(Conflict(*pair, "resembles"))
