"""Training examples for the pi head. Marks are few, so most examples are made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ldaad_core.series.detector.arrays import concatenate_records
from ldaad_core.series.detector.detector import Detector
from ldaad_core.series.detector.patches import ROUGHNESS, SHAPE
from ldaad_core.series.feedback.head import SCORE_SLOPE, build_directions
from ldaad_core.series.feedback.marked_events import MarkedEvent
from ldaad_core.series.feedback.patterns import Patterns, cut_patches, integrate_values

NO_EVENT = -1
OTHER, FALSE_ALARM, INCIDENT = range(3)
COUNT = 48  # of each kind of example
REPEAT_FACTORS, LARGER_FACTORS, SMALLER_FACTORS = (0.7, 1.25), (1.8, 3.5), (0.1, 0.25)
INCIDENT_FACTORS, RESHAPED_FACTORS = (0.8, 1.6), (0.4, 1.2)
# In marks: the weights of the made repeats and faults, which thus count less as marks are added.
VARIANT_WEIGHT, FAULT_WEIGHT = 1.0, 1.0
# Silencing an incident costs this many false alarms.
INCIDENT_WEIGHT = 2.0
# The share of a replayed pattern that is added to a variant, as other noise.
NOISE_SHARE = 0.6
CURVE_SLOTS, CURVE_KNOTS, CURVE_LENGTHS = 128, 7, (4, 96)


@dataclass(frozen=True)
class TrainingSet:
    """Each array has a row for each example."""

    patterns: Patterns
    classes: np.ndarray
    # An event is judged by the other marks alone, so that the head learns how far they carry.
    excluded_events: np.ndarray
    weights: np.ndarray


def build_training_set(
    events: Sequence[MarkedEvent], replay: Patterns, detector: Detector, rng: np.random.Generator
) -> TrainingSet:
    parts = []

    def add_examples(
        patterns: Patterns, class_: int, weight: float, excluded: np.ndarray | int = NO_EVENT
    ) -> None:
        values = class_, excluded, weight / len(patterns)
        columns = (np.full(len(patterns), value) for value in values)
        parts.append(TrainingSet(patterns, *columns))

    def draw_patterns(is_incident: bool, name: str, count: int) -> tuple[Patterns, np.ndarray]:
        """Events are equally likely, whatever their length."""
        indices = [index for index, event in enumerate(events) if event.is_incident == is_incident]
        drawn, counts = np.unique(rng.choice(indices, count), return_counts=True)
        pools = [getattr(events[index], name) for index in drawn]
        samples = [
            pool[rng.integers(len(pool), size=n)] for pool, n in zip(pools, counts, strict=True)
        ]
        return concatenate_records(samples, 0), drawn.repeat(counts)

    def vary_patterns(patterns: Patterns, factor_range: tuple[float, float]) -> Patterns:
        factors = np.exp(rng.uniform(*np.log(factor_range), len(patterns)))
        return _add_noise(_scale_patterns(patterns, factors), replay, rng)

    incident_count = sum(event.is_incident for event in events)
    if false_alarm_count := len(events) - incident_count:
        variants = vary_patterns(draw_patterns(False, "repeats", 3 * COUNT)[0], REPEAT_FACTORS)
        add_examples(variants, FALSE_ALARM, VARIANT_WEIGHT)
        patterns, sources = draw_patterns(False, "repeats", 2 * COUNT)
        add_examples(patterns, FALSE_ALARM, false_alarm_count - 1, sources)
        peaks = draw_patterns(False, "peak", COUNT)[0]
        reshaped = _replace_shapes(draw_patterns(False, "peak", 3 * COUNT)[0], detector, rng)
        faults = [
            vary_patterns(peaks, LARGER_FACTORS),
            vary_patterns(peaks[::3], SMALLER_FACTORS),
            _scale_patterns(peaks[::3], np.full(len(peaks[::3]), -1.0)),
            draw_patterns(False, "longer", COUNT // 2)[0],
            vary_patterns(reshaped, RESHAPED_FACTORS),
        ]
        add_examples(concatenate_records(faults, 0), OTHER, FAULT_WEIGHT)
    if incident_count:
        variants = vary_patterns(draw_patterns(True, "repeats", COUNT)[0], INCIDENT_FACTORS)
        add_examples(variants, INCIDENT, INCIDENT_WEIGHT)
        patterns, sources = draw_patterns(True, "peak", 2 * COUNT)
        add_examples(
            patterns,
            INCIDENT,
            INCIDENT_WEIGHT * min(incident_count, 2 * false_alarm_count),
            sources,
        )
    return concatenate_records(parts, 0)


def _scale_patterns(patterns: Patterns, factors: np.ndarray) -> Patterns:
    features, factors = patterns.features.copy(), factors.astype(np.float32)
    magnitudes = np.abs(factors)
    features[..., SHAPE] *= factors[:, None, None]
    excess = np.expm1(features[..., ROUGHNESS].clip(0, 30))
    features[..., ROUGHNESS] += np.log1p(excess * magnitudes[:, None, None]) - np.log1p(excess)
    is_alarm = patterns.channel_scores > 1
    scores = (patterns.channel_scores + SCORE_SLOPE * np.log(magnitudes)[:, None]).clip(1.1)
    return replace(
        patterns,
        features=features,
        shifts=patterns.shifts * factors,
        channel_scores=np.where(is_alarm, scores, patterns.channel_scores),
    )


def _add_noise(patterns: Patterns, replay: Patterns, rng: np.random.Generator) -> Patterns:
    if not len(replay):
        return patterns
    features = patterns.features.copy()
    noise = replay.features[rng.integers(len(replay), size=len(patterns))][..., SHAPE]
    features[..., SHAPE] += NOISE_SHARE * np.nan_to_num(noise).clip(-3, 3)
    return replace(patterns, features=features)


def _replace_shapes(patterns: Patterns, detector: Detector, rng: np.random.Generator) -> Patterns:
    """Random curves with the sizes of `patterns`, each centred on one of its knots."""
    count, bin_widths = len(patterns), detector.geometry.bin_widths
    knots = np.pad(rng.uniform(-1, 1, (count, CURVE_KNOTS - 2)), ((0, 0), (1, 1)))
    spacing = np.exp(rng.uniform(*np.log(CURVE_LENGTHS), count)) / CURVE_KNOTS
    slots = np.arange(-CURVE_SLOTS, CURVE_SLOTS)
    curves = np.array(
        [
            np.interp(slots, (np.arange(CURVE_KNOTS) - np.abs(values).argmax()) * step, values)
            for values, step in zip(knots, spacing, strict=True)
        ]
    ).ravel()
    shapes, _ = cut_patches(
        integrate_values(curves, np.ones_like(curves)),
        CURVE_SLOTS * (2 * np.arange(count) + 1),
        1.0,
        bin_widths,
        detector.statistics.normaliser,
        patterns.channels,
    )
    features, norms = patterns.features.copy(), build_directions(patterns)[1]
    features[..., SHAPE] = shapes[..., SHAPE]
    curved = replace(patterns, features=features, shifts=np.zeros_like(patterns.shifts))
    # Noise is subtracted, so the norm is not proportional to the shape: the factor is iterated.
    features[..., SHAPE] *= (norms / np.nanmax(np.abs(shapes[..., SHAPE]), (1, 2)))[:, None, None]
    for _ in range(2):
        features[..., SHAPE] *= (norms / build_directions(curved)[1])[:, None, None]
    return curved
