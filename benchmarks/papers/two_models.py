"""The post's question: is the unified model better than a detector and a separate classifier?

The variants share the detector, the head, the examples, the steps and the fixed rules. They differ
only in what the head receives from the VAE.
"""

from functools import partial
from typing import Any
from unittest import mock

import pandas as pd
import torch

from benchmarks.papers.cells import get_or_compute, print_table
from benchmarks.papers.digits import (
    PUBLISHED_PAIR,
    SIMILAR_PAIR,
    DigitTrial,
    build_digit_parser,
    evaluate_unified_model,
    list_digit_trials,
)
from ldaad_core.series.rows import feedback, joint_training, tuning
from ldaad_core.series.rows.network import Network
from ldaad_core.series.weights import initialise_parameters

# An encoder that starts from random weights needs a higher rate than one that is fine-tuned.
SEPARATE_RATE = 1e-3


def train_separate_encoder(model: feedback.RowFeedback, network: Network, *args: Any) -> None:
    """Train an encoder of the VAE's shape from random weights, on the classification loss alone."""
    encoder = model.tuned_network
    initialise_parameters(encoder.parameters(), torch.Generator().manual_seed(0))
    model.usual_hidden = encoder(network.replay.float()).hidden.mean(0)
    compute_loss = encoder.compute_loss
    with (
        mock.patch.object(encoder, "compute_loss", lambda *inputs: 0 * compute_loss(*inputs)),
        mock.patch.object(joint_training, "NETWORK_RATE", SEPARATE_RATE),
    ):
        joint_training.train_jointly(model, network, *args)


def evaluate_separate_models(
    trial: DigitTrial, labelled_count: int, *, has_errors: bool
) -> dict[str, float]:
    """With `has_errors`, the head still receives the VAE's reconstruction error."""
    weights = feedback.FEATURE_WEIGHTS if has_errors else (*feedback.FEATURE_WEIGHTS[:2], 0.0, 0.0)
    with (
        mock.patch.object(tuning, "train_jointly", train_separate_encoder),
        mock.patch.object(feedback, "FEATURE_WEIGHTS", weights),
    ):
        return evaluate_unified_model(trial, labelled_count, labelled_count, None)


def main() -> None:
    parser = build_digit_parser(__doc__, [PUBLISHED_PAIR, SIMILAR_PAIR])
    parser.add_argument("--labels", type=int, default=40, help="labelled false alarms")
    options, cells = parser.parse_args(), []
    count, cache_path = options.labels, options.cache
    for trial in list_digit_trials(options):
        models = {
            "no suppression": evaluate_unified_model(trial, count, 0, cache_path),
            "unified": evaluate_unified_model(trial, count, count, cache_path),
        }
        for name, has_errors in (("own encoder", True), ("own encoder, no errors", False)):
            evaluate = partial(evaluate_separate_models, trial, count, has_errors=has_errors)
            models[name] = get_or_compute(cache_path, f"{name} {count} {trial}", evaluate)
        cells += [
            {"model": model, "pair": trial.pair, "measure": measure, "value": value}
            for model, aucs in models.items()
            for measure, value in aucs.items()
        ]
    title = f"AUC, %; {count} labels, {options.rows:,} normal images, {options.seeds} seeds"
    print_table(title, pd.DataFrame(cells), ["model"], ["pair", "measure"])


if __name__ == "__main__":
    main()
