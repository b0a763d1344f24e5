"""Fine-tunes the VAE and its pi head with one loss: reconstruction, KL and classification."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ldaad_core.progress import ProgressCallback
from ldaad_core.series.detector.network import PatchVAE
from ldaad_core.series.detector.training import corrupt_patches
from ldaad_core.series.feedback import augmentation
from ldaad_core.series.feedback.augmentation import TrainingSet
from ldaad_core.series.feedback.head import (
    FALSE_ALARM_CLASS,
    INCIDENT_CLASS,
    Embedding,
    HeadInputs,
    PiHead,
    build_inputs,
    combine_logits,
)
from ldaad_core.series.feedback.patterns import Patterns
from ldaad_core.series.feedback.prototypes import EXCLUDED, Classifier, Matches
from ldaad_core.series.optimizer import FunctionalAdam

ROUND_COUNT, STEPS_PER_ROUND, BATCH_SIZE = 2, 10, 96
# Learning rates: of the VAE, and of each of the head's parameters.
ENCODER_RATE = 4e-3
HEAD_RATES = {"projection": 6e-3, "log_gains": 0.02, "log_costs": 0.08, "biases": 0.02}
CLASSIFICATION_WEIGHT = 0.1
# A made fault that is this close to a marked false alarm is a repeat of it, so it is left out.
MAX_FAULT_LOGIT = 4.0
# The loss grows only logarithmically beyond this, since some marks resemble no other.
ERROR_SCALE = 4.0


def tune_classifier(
    untrained: Classifier,
    examples: TrainingSet,
    replay: Patterns,
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> Classifier:
    """Return a classifier with trained copies of the VAE and the head."""
    network, head = copy.deepcopy((untrained.network, untrained.head))
    device, generator = head.biases.device, torch.Generator().manual_seed(int(rng.integers(2**31)))
    rates = [(parameter, ENCODER_RATE) for parameter in network.parameters()]
    rates += [(parameter, HEAD_RATES[name]) for name, parameter in head.named_parameters()]
    optimizer = FunctionalAdam(*zip(*rates, strict=True))
    matches = untrained.find_matches(examples.patterns, examples.excluded_events)
    is_fault = examples.classes == augmentation.OTHER
    weights = examples.weights * ~(is_fault & (matches.logits[FALSE_ALARM_CLASS] > MAX_FAULT_LOGIT))
    queries = build_inputs(examples.patterns, device)
    prototypes = build_inputs(untrained.prototypes.patterns, device)
    patches = _draw_patches(untrained, prototypes, replay, rng)
    step_count = ROUND_COUNT * STEPS_PER_ROUND
    for step in range(step_count):
        progress(step / step_count, "Learning the marks")
        if step and step % STEPS_PER_ROUND == 0:
            # The nearest prototypes change with the embedding.
            current = Classifier(network, head, untrained.prototypes)
            matches = current.find_matches(examples.patterns, examples.excluded_events)
        rows = rng.choice(len(weights), BATCH_SIZE, p=weights / weights.sum())
        logits = _compute_logits(network, head, queries, prototypes, matches, rows)
        classification_loss = _compute_classification_loss(logits, examples.classes[rows])
        inputs, targets, groups = (part[step::step_count] for part in patches)
        elbo_losses = network.compute_losses(inputs, targets, groups, generator)
        loss = elbo_losses.mean() + CLASSIFICATION_WEIGHT * classification_loss
        optimizer.step(loss, 1 - step / step_count / 2)
    return Classifier(network, head, untrained.prototypes)


def _compute_logits(
    network: PatchVAE,
    head: PiHead,
    queries: HeadInputs,
    prototypes: HeadInputs,
    matches: Matches,
    rows: np.ndarray,
) -> Tensor:
    """The logit of p for the queries at `rows`, each with its nearest prototype of either class."""
    nearest = torch.from_numpy(matches.indices[:, rows].ravel())
    sides = queries.select_rows(torch.from_numpy(rows)), prototypes.select_rows(nearest)
    embedding = head.embed_patterns(network, HeadInputs(*map(torch.cat, zip(*sides, strict=True))))
    chunks = (tensor[:, None].chunk(3) for tensor in embedding)
    query, *by_class = (Embedding(*parts) for parts in zip(*chunks, strict=True))
    has_match = torch.from_numpy(matches.logits[:, rows] > EXCLUDED).to(head.biases.device)
    logits = (
        head(query, by_class[index], index)[:, 0, 0].where(has_match[index], EXCLUDED)
        for index in (FALSE_ALARM_CLASS, INCIDENT_CLASS)
    )
    return combine_logits(*logits)


def _compute_classification_loss(logits: Tensor, classes: np.ndarray) -> Tensor:
    signs = torch.from_numpy(np.where(classes == augmentation.FALSE_ALARM, -1, 1)).to(logits)
    errors = functional.softplus(signs * logits)
    return ERROR_SCALE * (errors / ERROR_SCALE).log1p().mean()


def _draw_patches(
    classifier: Classifier, prototypes: HeadInputs, replay: Patterns, rng: np.random.Generator
) -> list[Tensor]:
    """The VAE's inputs, targets and groups: replayed history as in `fit`, and the false alarms."""
    device, count = prototypes.patches.device, ROUND_COUNT * STEPS_PER_ROUND * BATCH_SIZE
    history, parts = build_inputs(replay, device), []
    if len(replay):
        indices = tuple(rng.integers(history.groups.shape, size=(count, 2)).T)
        inputs, targets = corrupt_patches(history.patches[indices].cpu().numpy(), rng)
        parts.append(
            [*(torch.from_numpy(a).to(device) for a in (inputs, targets)), history.groups[indices]]
        )
    if len(marked := np.flatnonzero(~classifier.prototypes.is_incident)):
        indices = (
            rng.choice(marked, count // 8),
            rng.integers(prototypes.groups.shape[1], size=count // 8),
        )
        parts.append(
            [prototypes.patches[indices], prototypes.patches[indices], prototypes.groups[indices]]
        )
    return [torch.cat(tensors) for tensors in zip(*parts, strict=True)]
