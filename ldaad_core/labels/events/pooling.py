"""Pools the evidence of consecutive rows with a hidden Markov model of events and tickets.

A state is a phase, which says whether an anomaly is real and whether a ticket covers it, and a
level of evidence. How the level moves depends only on whether the anomaly is real, and is learned
from the table. So the model knows how often real events look normal and normal periods look odd.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ldaad_core.labels.events.recording import Recording
from ldaad_core.labels.events.smoothing import smooth_states

NORMAL, EVENT, OMITTED, LATE_START, EARLY_END, SPURIOUS, EARLY_START, LATE_END = range(8)
IS_REAL = np.array([0, 1, 1, 1, 1, 0, 0, 0])
HAS_TICKET = np.array([0, 1, 0, 0, 0, 1, 1, 1])
# Prior counts for each correct ticket. A shift is four cases: either bound, either direction.
OMITTED_RATE, SPURIOUS_RATE, SHIFT_RATE = 0.1, 0.1, 0.05
SHIFT_SHARE = 0.2
# Prior shares of the low, middle and high level: in normal periods, and in real events.
LEVEL_SHARES = np.array([[0.94, 0.05, 0.01], [0.08, 0.32, 0.6]])
LEVEL_COUNT = LEVEL_SHARES.shape[1]
# The priors of the levels weigh as much as this many events.
PRIOR_EVENT_COUNT = 5
ITERATION_COUNT = 7
STEPS_PER_EVENT, MAX_STEP_COUNT = 12, 100_000
MIN_LIKELIHOOD = 1e-9
# Symptoms lag their cause: the prior share of event bounds across which the level persists.
LAG_SHARE = 0.2
# Prior duration of the low level within a real event, as a share of a typical event.
QUIET_SHARE = 0.5
# Prior share of spurious tickets whose length is like that of real events.
TYPICAL_LENGTH_SHARE = 0.6


@dataclass(frozen=True)
class _Steps:
    """The chain's steps: short runs of rows with one device, label and trust."""

    starts: np.ndarray
    sizes: np.ndarray
    evidence: np.ndarray
    weights: np.ndarray
    is_anomaly: np.ndarray


def pool_evidence(recording: Recording, evidence: np.ndarray) -> np.ndarray:
    """Return each row's probability of a real anomaly, given its `evidence` and all labels."""
    steps, variance = (
        _split_into_steps(recording, evidence),
        _estimate_variance(recording, evidence),
    )
    # Until the spurious tickets are known, the tickets' median may be that of normal rows.
    levels = _estimate_levels(steps, steps.weights, ticket_quantile=0.75)
    phase_likelihoods = _compute_phase_likelihoods(recording, steps, levels)
    is_start = np.diff(recording.devices[steps.starts], prepend=-1) != 0
    phase_prior, level_prior = _build_priors(recording, float(steps.sizes.mean()))
    initial = phase_prior.sum(axis=1)[:, None] / phase_prior.sum() * LEVEL_SHARES[IS_REAL]
    level_counts, truth_indicators = level_prior, np.eye(2)[IS_REAL]
    for _ in range(ITERATION_COUNT):
        level_likelihoods = _compute_level_likelihoods(steps, levels, variance)
        likelihoods = np.einsum("si,sa->sia", phase_likelihoods, level_likelihoods)
        transitions = np.einsum(
            "ij,ijab->iajb",
            _normalise_rows(phase_prior),
            _normalise_rows(level_counts)[IS_REAL[:, None], IS_REAL],
        )
        states = smooth_states(
            likelihoods.reshape(-1, initial.size),
            is_start,
            initial.ravel(),
            transitions.reshape(-1, initial.size),
        )
        p_anomaly = (states.probabilities @ IS_REAL.repeat(LEVEL_COUNT)).clip(0, 1)
        counts = states.transition_counts.reshape(transitions.shape)
        level_counts = level_prior + np.einsum(
            "iajb,ix,jy->xyab", counts, truth_indicators, truth_indicators
        )
        p_correct = np.where(steps.is_anomaly, p_anomaly, 1 - p_anomaly)
        levels = _estimate_levels(steps, steps.weights * (p_correct**2 + 1e-9), ticket_quantile=0.5)
    return _limit_by_contrast(recording, np.repeat(p_anomaly, steps.sizes), evidence, levels)


def _split_into_steps(recording: Recording, evidence: np.ndarray) -> _Steps:
    row_count = len(evidence)
    size = max(int(recording.event_length / STEPS_PER_EVENT), -(-row_count // MAX_STEP_COUNT))
    starts, lengths = recording.find_runs(
        recording.is_anomaly, recording.is_labelled, recording.is_trusted
    )
    starts = np.flatnonzero((np.arange(row_count) - np.repeat(starts, lengths)) % size == 0)
    sizes = np.diff(starts, append=row_count)
    means = np.add.reduceat(evidence, starts) / sizes
    weights = np.add.reduceat(recording.row_weights, starts)
    return _Steps(starts, sizes, means, weights, recording.is_anomaly[starts])


def _estimate_levels(steps: _Steps, weights: np.ndarray, ticket_quantile: float) -> np.ndarray:
    """Evenly spaced, from the median evidence of normal rows to a quantile of that of tickets."""
    low, high = (
        np.quantile(steps.evidence, quantile, weights=weights * mask, method="inverted_cdf")
        for quantile, mask in ((0.5, ~steps.is_anomaly), (ticket_quantile, steps.is_anomaly))
    )
    return np.linspace(low, max(high, low), LEVEL_COUNT)


def _estimate_variance(recording: Recording, evidence: np.ndarray) -> float:
    """The long-run variance per row, from adjacent windows: consecutive rows are correlated."""
    window = min(max(int(recording.event_length / 2), 4), len(evidence) // 2)
    totals = np.cumulative_sum(evidence, dtype=float, include_initial=True)
    sums = totals[window:] - totals[:-window]
    squares = (sums[window:] - sums[:-window]) ** 2 / (2 * window)
    return float(np.median(squares) / stats.chi2.median(1)) + 1e-6


def _compute_level_likelihoods(steps: _Steps, levels: np.ndarray, variance: float) -> np.ndarray:
    """Gaussian, of shape (n_steps, n_levels), with a floor that bounds what one step can prove."""
    exponents = -steps.sizes[:, None] * (steps.evidence[:, None] - levels) ** 2 / (2 * variance)
    return np.exp((exponents - exponents.max(axis=1, keepdims=True)).clip(-10))


def _compute_phase_likelihoods(
    recording: Recording, steps: _Steps, levels: np.ndarray
) -> np.ndarray:
    """The probability of each step's given label in each phase, of shape (n_steps, n_phases)."""
    labels = steps.is_anomaly.astype(int)
    is_labelled, is_trusted = (
        recording.is_labelled[steps.starts],
        recording.is_trusted[steps.starts],
    )
    # A single row that contradicts both its neighbours and its evidence is a slip, not a ticket.
    is_slip = is_labelled & (steps.sizes == 1) & (labels != (steps.evidence > levels.mean()))
    is_slip &= (labels != np.roll(labels, 1)) & (labels != np.roll(labels, -1))
    opposite_counts = np.array([recording.is_anomaly.sum(), recording.is_normal.sum()])
    slip_rates = (np.bincount(labels, is_slip, 2) / opposite_counts).clip(0, 0.5)
    sizes = steps.sizes[:, None]
    likelihoods = np.where(
        labels[:, None] == HAS_TICKET,
        (1 - slip_rates[1 - labels, None]) ** sizes,
        slip_rates[labels, None] ** sizes,
    )
    likelihoods[~is_labelled] = 1
    ticket_starts, ticket_lengths = recording.tickets
    first_steps = np.searchsorted(steps.starts, ticket_starts, "right") - 1
    likelihoods[first_steps, SPURIOUS] *= _compute_length_ratios(ticket_lengths)
    likelihoods[is_trusted] = labels[is_trusted, None] == IS_REAL
    return np.maximum(likelihoods, MIN_LIKELIHOOD * likelihoods.max(axis=1, keepdims=True) + 1e-30)


def _compute_length_ratios(lengths: np.ndarray) -> np.ndarray:
    """How much likelier each ticket's length is if it is spurious: then it may be any length."""
    logs = np.log(lengths)
    centre = np.median(logs)
    spread = max(stats.median_abs_deviation(logs, scale="normal"), 0.3) + len(logs) ** -0.5
    broad, typical = (
        stats.t.pdf(logs, 3, centre, spread + 1.5),
        stats.t.pdf(logs, 5, centre, spread),
    )
    return TYPICAL_LENGTH_SHARE + (1 - TYPICAL_LENGTH_SHARE) * broad / typical


def _build_priors(recording: Recording, step_size: float) -> tuple[np.ndarray, np.ndarray]:
    """Pseudo-counts of phase transitions, and of level transitions by old and new truth."""
    lengths = recording.tickets[1]
    typical, mean = np.maximum(
        [recording.event_length / step_size, lengths.mean() / step_size], 1.5
    )
    shift = max(SHIFT_SHARE * typical, 1.5)
    gap = max((len(recording.devices) - lengths.sum()) / len(lengths) / step_size, 1.5)
    phases = np.zeros((len(IS_REAL), len(IS_REAL)))
    phases[NORMAL, EVENT] = phases[EVENT, NORMAL] = 1
    for previous, phase, following, rate in (
        (NORMAL, OMITTED, NORMAL, OMITTED_RATE),
        (NORMAL, SPURIOUS, NORMAL, SPURIOUS_RATE),
        (NORMAL, LATE_START, EVENT, SHIFT_RATE),
        (NORMAL, EARLY_START, EVENT, SHIFT_RATE),
        (EVENT, EARLY_END, NORMAL, SHIFT_RATE),
        (EVENT, LATE_END, NORMAL, SHIFT_RATE),
    ):
        phases[previous, phase] = phases[phase, following] = rate
    durations = np.full(len(phases), shift)
    durations[[NORMAL, EVENT, OMITTED, SPURIOUS]] = gap, mean, typical, mean
    np.fill_diagonal(phases, phases.sum(axis=1) * (durations - 1))

    def mix(stay_share: float | np.ndarray, truth: int) -> np.ndarray:
        return stay_share * np.eye(LEVEL_COUNT) + (1 - stay_share) * LEVEL_SHARES[truth]

    level_durations = typical * np.array([[QUIET_SHARE], [1], [1]])
    levels = [
        [typical * mix(max(1 - 1 / shift, 0.5), 0), mix(LAG_SHARE, 1)],
        [mix(LAG_SHARE, 0), typical * mix(np.maximum(1 - 1 / level_durations, 0.5), 1)],
    ]
    return phases, PRIOR_EVENT_COUNT * np.array(levels)


def _limit_by_contrast(
    recording: Recording, p_anomaly: np.ndarray, evidence: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Move a suspect run back to the prior if its evidence is near that of its given label.

    A small bias of the classifiers lasts as long as the run, so its rows do not average it out.
    """
    is_anomaly = recording.is_anomaly
    p_wrong = np.abs(is_anomaly - p_anomaly)
    anomaly_odds = min(is_anomaly.sum() / recording.is_normal.sum(), 1)
    prior = np.where(is_anomaly, SPURIOUS_RATE, OMITTED_RATE * anomaly_odds)
    excess = (p_wrong - prior).clip(0) * recording.is_labelled
    starts, lengths = recording.find_runs(is_anomaly, p_wrong > SPURIOUS_RATE)
    distances = np.where(is_anomaly, levels[-1] - evidence, evidence - levels[0])
    contrasts = np.add.reduceat(excess * distances, starts) / (
        np.add.reduceat(excess, starts) + 1e-12
    )
    p_wrong -= excess * np.repeat(np.exp(-contrasts.clip(0)), lengths)
    return np.abs(is_anomaly - p_wrong)


def _normalise_rows(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)
