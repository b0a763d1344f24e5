"""Adam through torch's functional API: `torch.optim.Adam` imports `torch._dynamo`, about 1 s."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class FunctionalAdam:
    """Holds the state that `torch.optim.adam.adam` updates in place."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate_factors: Iterable[float] | None = None,
    ) -> None:
        """`rate_factors` multiply the learning rate of each of `parameters`."""
        self._parameters = list(parameters)
        self._groups: dict[float, list[int]] = {}
        for index, factor in enumerate(rate_factors or [1.0] * len(self._parameters)):
            self._groups.setdefault(factor, []).append(index)
        self._exp_avgs = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._exp_avg_squares = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._step_counts = [parameter.new_zeros(()) for parameter in self._parameters]

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradients = torch.autograd.grad(loss, self._parameters)
        for factor, indices in self._groups.items():
            adam(
                [self._parameters[index].detach() for index in indices],
                [gradients[index].contiguous() for index in indices],
                [self._exp_avgs[index] for index in indices],
                [self._exp_avg_squares[index] for index in indices],
                [],
                [self._step_counts[index] for index in indices],
                fused=loss.device.type in ("cpu", "cuda"),
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=factor * learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
