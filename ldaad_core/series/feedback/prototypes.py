"""The marked patterns that the pi head compares with, and the scope of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ldaad_core.series.detector.network import PatchVAE
from ldaad_core.series.feedback.head import (
    FALSE_ALARM_CLASS,
    INCIDENT_CLASS,
    MIN_AGE,
    Embedding,
    PiHead,
    build_directions,
    build_inputs,
    combine_logits,
)
from ldaad_core.series.feedback.patterns import Patterns
from ldaad_core.series.feedback.schedules import Schedules

# The logit of a pair that is out of scope.
EXCLUDED = -1e4
# Beyond these limits a pattern is far from a prototype. The distance is 1 for unrelated shapes.
MAX_SHAPE_DISTANCE, MAX_SIZE_RATIO, MAX_AGE_RATIO = 0.6, 2.0, 4.0
MAX_PAIRS_PER_BATCH, MAX_PATTERNS_PER_BATCH = 100_000, 2048


@dataclass(frozen=True)
class Prototypes:
    """Each array has a row for each prototype."""

    patterns: Patterns
    mark_indices: np.ndarray
    event_indices: np.ndarray
    is_incident: np.ndarray
    row_counts: np.ndarray  # the length of the event
    schedules: Schedules

    def __len__(self) -> int:
        return len(self.patterns)


@dataclass(frozen=True)
class Matches:
    """For each pattern, the best logit of each class, and the index of its prototype."""

    logits: np.ndarray  # classes x patterns
    indices: np.ndarray

    @property
    def false_alarm_logits(self) -> np.ndarray:
        """The logit of p."""
        return combine_logits(*torch.from_numpy(self.logits)).numpy()


@dataclass(frozen=True)
class Classifier:
    """The VAE with its pi head, and the prototypes."""

    network: PatchVAE
    head: PiHead
    prototypes: Prototypes

    @torch.no_grad()
    def embed_patterns(self, patterns: Patterns) -> Embedding:
        device, starts = (
            self.head.biases.device,
            range(0, len(patterns) or 1, MAX_PATTERNS_PER_BATCH),
        )
        batches = (patterns[start : start + MAX_PATTERNS_PER_BATCH] for start in starts)
        parts = [self.head.embed_patterns(self.network, build_inputs(b, device)) for b in batches]
        return Embedding(*map(torch.cat, zip(*parts, strict=True)))

    @cached_property
    def prototype_embedding(self) -> Embedding:
        return self.embed_patterns(self.prototypes.patterns)

    @torch.no_grad()
    def compute_logits(
        self, queries: Embedding, indices: np.ndarray, class_index: int
    ) -> np.ndarray:
        """Queries x the prototypes at `indices`."""
        prototypes = self.prototype_embedding.select_rows(torch.from_numpy(indices))
        return self.head(queries, prototypes, class_index).cpu().numpy()

    def find_matches(
        self, patterns: Patterns, excluded_events: np.ndarray | None = None
    ) -> Matches:
        """`excluded_events` has, for each pattern, an event index that it is not compared with."""
        prototypes, embedding = self.prototypes, self.embed_patterns(patterns)
        shape = (2, len(patterns))
        matches = Matches(np.full(shape, EXCLUDED, np.float32), np.zeros(shape, int))
        for class_index in (FALSE_ALARM_CLASS, INCIDENT_CLASS):
            is_in_class = prototypes.is_incident == (class_index == INCIDENT_CLASS)
            for channel in np.intersect1d(
                patterns.channels, prototypes.patterns.channels[is_in_class]
            ):
                indices = np.flatnonzero(is_in_class & (prototypes.patterns.channels == channel))
                for rows in split_rows(np.flatnonzero(patterns.channels == channel), len(indices)):
                    queries = embedding.select_rows(torch.from_numpy(rows))
                    logits = self.compute_logits(queries, indices, class_index)
                    if class_index == FALSE_ALARM_CLASS:
                        logits[~self._find_in_scope(patterns[rows], indices)] = EXCLUDED
                    if excluded_events is not None:
                        is_own = excluded_events[rows, None] == prototypes.event_indices[indices]
                        logits[is_own] = EXCLUDED
                    matches.logits[class_index, rows] = logits.max(1)
                    matches.indices[class_index, rows] = indices[logits.argmax(1)]
        return matches

    def find_far_patterns(self, patterns: Patterns, indices: np.ndarray) -> np.ndarray:
        """Whether each pattern is far from the prototype at its index, whatever was learned."""
        marked = self.prototypes.patterns[indices]
        (directions, norms), (marked_directions, marked_norms) = map(
            build_directions, (patterns, marked)
        )
        return (
            (np.square(directions - marked_directions).sum(1) / 2 > MAX_SHAPE_DISTANCE)
            | (norms > MAX_SIZE_RATIO * marked_norms)
            | (patterns.ages + MIN_AGE > MAX_AGE_RATIO * (marked.ages + MIN_AGE))
        )

    def _find_in_scope(self, patterns: Patterns, indices: np.ndarray) -> np.ndarray:
        """Patterns x prototypes. A loss of signal matches only a marked one, on its schedule."""
        marked = self.prototypes.patterns
        is_due = self.prototypes.schedules[indices].find_due(patterns.clock, marked.clock[indices])
        return is_due & (patterns.is_signal_loss[:, None] <= marked.is_signal_loss[indices])


def split_rows(rows: np.ndarray, prototype_count: int) -> list[np.ndarray]:
    """Batches whose pairs with the prototypes fit in the processor's cache."""
    size = max(8, MAX_PAIRS_PER_BATCH // max(1, prototype_count))
    return [rows[start : start + size] for start in range(0, len(rows), size)]
