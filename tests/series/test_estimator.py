"""The scikit-learn parameter protocol, and the imports that `series` must not trigger."""

import subprocess
import sys

import pytest
from sklearn import clone

from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError


def test_clone_copies_every_parameter():
    params = {
        "window": 8,
        "network": "lstm",
        "threshold": 2.0,
        "random_state": 3,
        "scaling": {"flow": 1.5},
        "seasons": ["1D"],
        "state": "mode",
        "counters": ["total"],
        "sentinels": [-9999],
        "device": "cpu",
    }
    assert clone(UnifiedVAE(**params)).get_params() == params
    assert clone(UnifiedVAE()).get_params() == UnifiedVAE().get_params()


def test_clone_of_a_fitted_model_is_unfitted(plant, tuned_model):
    with pytest.raises(InputError, match="fit first"):
        clone(tuned_model).detect(plant.series)


def test_set_params_rejects_unknown_names():
    model = UnifiedVAE().set_params(window=8)
    with pytest.raises(InputError, match="widnow"):
        model.set_params(window=4, widnow=4)
    assert model.window == 8


def test_slow_modules_are_not_imported():
    script = """
import sys
from ldaad_core.series.events import clustering, comparison, downsampling, extraction
assert "torch" not in sys.modules
import numpy as np
from ldaad_core import UnifiedVAE
for window in (1, 8):
    UnifiedVAE(window, device="cpu").fit(np.random.default_rng(0).normal(size=100))
assert not {"sklearn", "sympy", "torch._dynamo"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
