"""Creates network weights without torch's global generator, which other threads may be using."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ldaad_core.errors import InputError


class SkipInitialisation(TorchFunctionMode):
    """Modules that are created inside this context have uninitialised parameters.

    The meta device would do the same, but imports sympy and 500 other modules.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", "") == nn.init.__name__:
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


@torch.no_grad()
def initialise_parameters(parameters: Iterable[Tensor], generator: torch.Generator) -> None:
    """Matrices become uniform within 1 / sqrt(input size), and vectors 0."""
    for parameter in parameters:
        bound = 1 / math.sqrt(parameter.shape[1]) if parameter.ndim > 1 else 0.0
        parameter.copy_((2 * torch.rand(parameter.shape, generator=generator) - 1) * bound)


def choose_device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (AssertionError, RuntimeError) as error:
        raise InputError(f"The device '{name}' cannot be used. Try device='cpu'.") from error
    return device
