"""The forward pass and the score x, computed directly from the stored tensors."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldaad_core.series.legacy.windows import DRIFT, SUSTAINED_DRIFT, Batch

MAX_INPUT_MAGNITUDE = 4.0  # in scaled units
MAX_SUSTAINED_ERROR = 3.0  # in units of the noise
NEAR_RADIUS_ROWS = 3
OWN_ROW_WEIGHT = 0.07


@dataclass(frozen=True)
class Reconstruction:
    """The results of a forward pass over a batch of windows."""

    hidden: Tensor
    shifts: Tensor
    expected: Tensor  # count x channels, for the windows' middle rows
    noise: Tensor  # count x channels
    residual: Tensor  # count x window x channels, in units of the noise; 0 in gaps
    energy: Tensor  # count x channels; 0 where the middle row is a gap
    score: Tensor


class Network:
    """A dense or LSTM autoencoder, given by the keys of weights.safetensors."""

    def __init__(self, kind: str, tensors: dict[str, Tensor], device: torch.device) -> None:
        self.tensors = {name: tensor.to(device) for name, tensor in tensors.items()}
        self.device = device
        sides = ("encoder", "decoder") if kind == "lstm" else ()
        self._lstms = [self._load_lstm(f"coder.{side}") for side in sides]

    @torch.no_grad()
    def forward(self, batch: Batch) -> Reconstruction:
        windows, level, shifts = (torch.from_numpy(part).to(self.device) for part in batch)
        window, missing = windows.shape[1], windows.isnan()
        values = windows.nan_to_num(0.0).clamp_(-MAX_INPUT_MAGNITUDE, MAX_INPUT_MAGNITUDE)
        hidden = self._encode(torch.cat([values, missing.float()], 2))
        expected = self._decode(hidden, window) - self._compute_level_excess(level, shifts)
        gap_noise, gap_share = self.tensors["gap_noise"], missing.sum(1, dtype=torch.int32) / window
        gap_grades = (gap_share.sqrt_() * (len(gap_noise) - 1)).ceil().long()
        noise = self.tensors["noise"] * gap_noise[gap_grades]
        residual = (windows - expected).div_(noise[:, None]).nan_to_num_(0.0)
        energy = compute_energy(residual).masked_fill_(missing[:, window // 2], 0.0)
        return Reconstruction(
            hidden, shifts, expected[:, window // 2], noise, residual, energy, compute_score(energy)
        )

    def apply_linear(self, name: str, inputs: Tensor) -> Tensor:
        return functional.linear(
            inputs, self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
        )

    def apply_mlp(self, name: str, inputs: Tensor) -> Tensor:
        """Two dense layers with a ReLU between them."""
        return self.apply_linear(f"{name}.2", self.apply_linear(f"{name}.0", inputs).relu())

    def _encode(self, inputs: Tensor) -> Tensor:
        # The dense network has this projection, and its inverse, only for more than 8 channels.
        if "coder.mix.weight" in self.tensors:
            inputs = self.apply_linear("coder.mix", inputs)
        if self._lstms:
            return self._lstms[0](inputs)[0][:, -1]
        return self.apply_mlp("coder.encoder", inputs.flatten(1)).relu()

    def _decode(self, hidden: Tensor, window: int) -> Tensor:
        code = self.apply_linear("to_latent", hidden).chunk(2, dim=1)[0]
        if self._lstms:
            states = self._lstms[1](code[:, None].expand(-1, window, -1))[0]
            return self.apply_linear("coder.output", states)
        outputs = self.apply_linear("coder.output", self.apply_mlp("coder.decoder", code).relu())
        outputs = outputs.unflatten(1, (window, -1))
        has_projection = "coder.unmix.weight" in self.tensors
        return self.apply_linear("coder.unmix", outputs) if has_projection else outputs

    def _compute_level_excess(self, level: Tensor, shifts: Tensor) -> Tensor:
        """Count x 1 x channels: the deviation from both the baseline and the history's range."""
        drift, slack = shifts[:, DRIFT].nan_to_num(0.0), self.tensors["slack"]
        sustained_drift = _compute_minmod(drift, shifts[:, SUSTAINED_DRIFT].nan_to_num(0.0))
        drifts = torch.stack([drift, sustained_drift], 1)
        levels = (level - drift)[:, None] + drifts
        outside = levels - levels.clamp(*self.tensors["levels"])
        current, sustained = _compute_minmod(drifts - drifts.clamp(-slack, slack), outside).unbind(
            1
        )
        limit = MAX_SUSTAINED_ERROR * self.tensors["noise"]
        sustained = sustained.clamp(-limit, limit)
        return current.where(current.abs() >= sustained.abs(), sustained)[:, None]

    def _load_lstm(self, name: str) -> nn.LSTM:
        gate_size, input_size = self.tensors[f"{name}.weight_ih_l0"].shape
        lstm = nn.LSTM(input_size, gate_size // 4, batch_first=True, device="meta")
        weights = {key: self.tensors[f"{name}.{key}"].clone() for key in lstm.state_dict()}
        lstm.load_state_dict(weights, assign=True)
        return lstm.to(self.device)


def compute_energy(residual: Tensor) -> Tensor:
    """Count x channels: the middle row's squared error, plus the wide mean square and the bias."""
    window = residual.shape[1]
    distance = (torch.arange(window, device=residual.device) - window // 2).abs()
    radius = distance.new_tensor([0, min(NEAR_RADIUS_ROWS, window // 8), window // 2, window // 4])
    kernels = (radius[:, None] + 1 - distance).clamp(min=0)
    kernels = kernels / kernels.sum(1, keepdim=True)
    row_energy, near, wide = torch.einsum("kw,nwc->knc", kernels[:3], residual.square())
    bias = torch.einsum("w,nwc->nc", kernels[3], residual).square_()
    return OWN_ROW_WEIGHT * row_energy + torch.minimum(wide, near) + torch.minimum(bias, near)


def compute_score(energy: Tensor) -> Tensor:
    strength = energy.square().sum(1).pow(0.25)
    return (1 + strength**4) ** 0.25 - 1


def _compute_minmod(first: Tensor, second: Tensor) -> Tensor:
    """The argument with the smaller magnitude, or 0 if their signs differ."""
    return first.clamp(second.clamp(max=0), second.clamp(min=0))
