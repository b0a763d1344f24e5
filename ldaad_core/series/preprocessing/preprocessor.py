"""Scales measurements, and subtracts the level and the season that their state and time predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import bottleneck as bn
import numpy as np

from ldaad_core.series.metadata import SeriesMetadata
from ldaad_core.series.preprocessing import readings
from ldaad_core.series.preprocessing.readings import Measurements
from ldaad_core.series.preprocessing.regimes import Regimes, create_initial_regimes
from ldaad_core.series.preprocessing.seasons import fit_seasons, interpolate_profile
from ldaad_core.series.preprocessing.statistics import compute_quantiles
from ldaad_core.series.preprocessing.timeline import Timeline

# Keeps squares of scaled values within float32.
MAX_SCALED_VALUE = 1e6
MAX_STATE_SCALE_RATIO = 20.0


@dataclass(frozen=True)
class Segment:
    """Consecutive rows. Arrays are channels x rows, or broadcast to that, unless noted."""

    step_counts: np.ndarray  # rows: the time in sampling steps
    states: np.ndarray  # rows: the state's index; 0 without a state column
    measurements: Measurements
    season: np.ndarray  # in the measurements' units
    predicted: np.ndarray  # centre plus season, in the measurements' units
    scale: np.ndarray
    residuals: np.ndarray  # (measurement - predicted) / scale
    changes: np.ndarray  # the scaled absolute change from the previous row
    is_repeat: np.ndarray  # whether the measurement equals that of the previous row


@dataclass(frozen=True)
class Preprocessor:
    """`centre`, `scale`, `season_gain` and `is_constant` are channels x states."""

    metadata: SeriesMetadata
    centre: np.ndarray
    scale: np.ndarray
    season_gain: np.ndarray
    is_constant: np.ndarray
    profiles: list[np.ndarray]
    regimes: Regimes

    def build_segment(
        self, timeline: Timeline, ranks: slice, season: np.ndarray | None = None
    ) -> Segment:
        """Preprocess `ranks`. In training, the out-of-fold `season` replaces the profiles."""
        step_counts, states, measurements = _read_measurements(self.metadata, timeline, ranks)
        if season is None:
            season = self._compute_season(timeline, ranks)
        by_state = states if self.metadata.states else slice(None)
        regimes, by_regime = self.regimes, self.regimes.find_indices(step_counts)
        season = self.season_gain[:, by_state] * regimes.season_gains[:, by_regime] * season.T
        predicted = self.centre[:, by_state] + regimes.offsets[:, by_regime] + season
        scale = self.scale[:, by_state] * regimes.noise_gains[:, by_regime]
        values = np.ascontiguousarray(measurements.values.T)
        residuals = _scale_values(values - predicted, scale)
        raw_changes = np.diff(values, prepend=np.nan)
        # A scheduled step changes only the measurement; a stuck sensor only the residual.
        changes = np.minimum(
            np.abs(_scale_values(raw_changes, scale)),
            np.abs(np.diff(residuals, prepend=np.float32(np.nan))),
        )
        is_repeat = raw_changes == 0
        is_same_time = np.diff(step_counts, prepend=np.nan) == 0
        changes[:, is_same_time], is_repeat[:, is_same_time] = np.nan, False
        if self.metadata.states:
            changes[self.is_constant[:, states] & is_repeat] = np.nan
            is_new_state = np.diff(states, prepend=-1) != 0
            changes[:, is_new_state], is_repeat[:, is_new_state] = np.nan, False
        if len(regimes.starts) > 1:
            is_resting = values == regimes.constants[:, by_regime]
            predicted = np.where(is_resting, values, predicted)
            residuals[is_resting], changes[is_resting], is_repeat[is_resting] = 0, np.nan, False
        return Segment(
            step_counts,
            states,
            measurements,
            season,
            predicted,
            scale,
            residuals,
            changes,
            is_repeat,
        )

    def _compute_season(self, timeline: Timeline, ranks: slice) -> np.ndarray:
        if not self.profiles:
            return np.zeros((1, 1))
        clock = timeline.compute_wall_clock(ranks, self.metadata.zone)
        pairs = zip(self.profiles, self.metadata.periods, strict=True)
        return sum((interpolate_profile(*pair, clock) for pair in pairs), np.zeros((1, 1)))


def fit_preprocessor(
    timeline: Timeline,
    spans: Sequence[slice],
    metadata: SeriesMetadata,
    scale: np.ndarray | None,
) -> tuple[Preprocessor, list[Segment]]:
    """Fit on `spans` of the history, and return them as segments too.

    `metadata.periods` are the season lengths to try. A `scale` replaces the estimated one.
    """
    parts = [_read_measurements(metadata, timeline, span) for span in spans]
    values = np.concatenate([measurements.values for _, _, measurements in parts])
    states = np.concatenate([part[1] for part in parts])
    rows_by_state = [states == state for state in range(len(metadata.states) or 1)]
    centre = np.nan_to_num([bn.nanmedian(values[rows], axis=0) for rows in rows_by_state])
    values -= centre[states]
    clock = np.concatenate([timeline.compute_wall_clock(span, metadata.zone) for span in spans])
    profiles, season = fit_seasons(values, clock, metadata.step, metadata.periods)
    if scale is None:
        scale = _estimate_scale(values, np.abs(centre).max(0))
    ratios, is_constant = _compare_state_noise(values, rows_by_state)
    gains = [_fit_gain(values[rows], season[rows]) for rows in rows_by_state]
    preprocessor = Preprocessor(
        replace(metadata, periods=list(profiles)),
        centre.T,
        (scale * ratios).T,
        np.transpose(gains) if metadata.states else np.ones((len(scale), 1)),
        is_constant.T,
        list(profiles.values()),
        create_initial_regimes(len(scale)),
    )
    seasons = np.split(season, np.cumsum([span.stop - span.start for span in spans])[:-1])
    pairs = zip(spans, seasons, strict=True)
    return preprocessor, [preprocessor.build_segment(timeline, *pair) for pair in pairs]


def _read_measurements(
    metadata: SeriesMetadata, timeline: Timeline, ranks: slice
) -> tuple[np.ndarray, np.ndarray, Measurements]:
    """A row whose state the history did not have is a gap."""
    step_counts = timeline.compute_times(ranks) / metadata.step
    values, states = timeline.read_values(ranks), timeline.read_states(ranks, metadata.states)
    measurements = readings.convert_readings(
        values, step_counts, metadata.sentinels, metadata.counter_indices
    )
    measurements.values[states < 0] = np.nan
    return step_counts, states.clip(0), measurements


def _scale_values(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    scaled = (values / scale).clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE)
    return scaled.astype(np.float32)


def _estimate_scale(values: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    """Each channel's range from the 5th to the 95th percentile."""
    lowest, low, high, highest = compute_quantiles(values.T, [0, 0.05, 0.95, 1])[:, :, 0]
    extent = highest - lowest
    scale = np.where(high - low > 1e-6 * extent, high - low, 0.1 * extent)
    # For a channel that varies by rounding errors at most, any visible change counts.
    return np.where(extent > 1e-13 * magnitude, scale, np.where(magnitude > 0, magnitude / 100, 1))


def _compare_state_noise(
    values: np.ndarray, rows_by_state: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """States x channels: the noise relative to the noisiest state's, and whether there is none."""
    if len(rows_by_state) == 1:
        return np.ones((1, values.shape[1])), np.zeros((1, values.shape[1]), bool)
    changes = (np.abs(np.diff(values[rows], axis=0)).T for rows in rows_by_state)
    noise = np.array([compute_quantiles(change, [0.9])[0, :, 0] for change in changes])
    ratios = noise / noise.max(0).clip(1e-300)
    return np.where(noise > 0, ratios.clip(1 / MAX_STATE_SCALE_RATIO), 1), noise == 0


def _fit_gain(values: np.ndarray, season: np.ndarray) -> np.ndarray:
    """The least-squares factor on `season` for each channel: 0 in a state without a cycle."""
    variance = (np.square(season) * ~np.isnan(values)).sum(0)
    return (np.nansum(values * season, 0) / variance.clip(1e-300)).clip(0, 3)
