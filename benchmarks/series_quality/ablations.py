"""Each ablation replaces one part of the detector with a neutral stand-in."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
from torch import Tensor

from ldaad_core.series import options
from ldaad_core.series.detector import (
    detector,
    fitting,
    levels,
    reconstruction,
    relations,
    scoring,
    training,
)
from ldaad_core.series.detector.network import PatchVAE

_measure_patches = reconstruction._measure_patches
_train_network = training.train_network
_trained_weights: dict[tuple[bytes, float], dict[str, Tensor]] = {}


def _measure_shape_only(*arguments: Any) -> reconstruction.ScaleErrors:
    errors = _measure_patches(*arguments)
    errors.patch_errors[1] *= 0
    return replace(errors, roughness_errors=0 * errors.roughness_errors)


def _create_zeros(template: np.ndarray, *_: Any, **__: Any) -> np.ndarray:
    return np.zeros(template.shape, np.float32)


def _create_mask(template: np.ndarray, *_: Any) -> np.ndarray:
    return np.zeros(template.shape, bool)


ABLATIONS: dict[str, list[tuple[object, str, object]]] = {
    "nothing": [],
    "network": [(PatchVAE, "forward", lambda _self, features, _groups: 0 * features.nan_to_num())],
    "injected faults": [
        (training, "_draw_intervals", lambda count, _: np.zeros((count, 16), bool)),
        (training, "WHOLE_PATCH_SHARE", 0),
    ],
    "wider time scales": [(fitting, "choose_bin_widths", lambda *_: [1])],
    "roughness": [(reconstruction, "_measure_patches", _measure_shape_only)],
    "seasons": [(options, "choose_periods", lambda *_: [])],
    "levels": [(levels, "compare_levels", lambda trace, *_: (_create_zeros(trace),) * 2)],
    "hysteresis": [(scoring, "_find_sustained", _create_mask)],
    "surprise condition": [(scoring, "MIN_SURPRISE", 1e-6)],
    "constant runs": [(detector, "find_stuck_rows", _create_mask)],
    "relations": [(relations, "MAX_UNEXPLAINED_SHARE", 0)],
    "screening": [(fitting, "find_fault_episodes", _create_mask)],
}


@contextmanager
def remove_part(name: str) -> Iterator[None]:
    with ExitStack() as stack:
        for owner, attribute, value in [(fitting, "train_network", _train_once), *ABLATIONS[name]]:
            stack.enter_context(patch.object(owner, attribute, value))
        yield


def _train_once(network: PatchVAE, samples: np.ndarray, *arguments: Any) -> None:
    """Most ablations leave the training as it is, so they share its weights."""
    key = hashlib.sha256(samples.tobytes()).digest(), training.WHOLE_PATCH_SHARE
    if key not in _trained_weights:
        _train_network(network, samples, *arguments)
        _trained_weights[key] = network.state_dict()
    network.load_state_dict(_trained_weights[key])
