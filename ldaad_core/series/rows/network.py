"""The network (encoder, latent layer and decoder), and the score x of its errors."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldaad_core.series.weights import SkipInitialisation

# In scaled units: encoder inputs are clipped, which bounds a fault's effect on the encoding.
MAX_INPUT_MAGNITUDE = 4.0
HUBER_DELTA = 0.1
KL_WEIGHT = 0.002
# The stored noise and thresholds are calibrated with this factor on the squared error.
ENERGY_FACTOR = 2.07
MAX_BATCH_CELLS = 2**17


class DenseAutoencoder(nn.Module):
    """Two dense layers on each side of the latent layer."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.hidden_size, self.latent_size = 256, min(24, max(1, channel_count // 3))
        self.encoder = _build_mlp(2 * channel_count, self.hidden_size)
        self.decoder = _build_mlp(self.latent_size, self.hidden_size)
        self.output = nn.Linear(self.hidden_size, channel_count)

    def encode(self, inputs: Tensor) -> Tensor:
        return self.encoder(inputs)

    def decode(self, code: Tensor) -> Tensor:
        return self.output(self.decoder(code))


class LstmAutoencoder(nn.Module):
    """An LSTM on each side of the latent layer. A row is a sequence of length 1."""

    hidden_size, latent_size = 32, 12

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.mix = nn.Linear(2 * channel_count, self.hidden_size)
        self.encoder = nn.LSTM(self.hidden_size, self.hidden_size, batch_first=True)
        self.decoder = nn.LSTM(self.latent_size, self.hidden_size, batch_first=True)
        self.output = nn.Linear(self.hidden_size, channel_count)

    def encode(self, inputs: Tensor) -> Tensor:
        return self.encoder(self.mix(inputs)[:, None])[0][:, 0]

    def decode(self, code: Tensor) -> Tensor:
        return self.output(self.decoder(code[:, None])[0][:, 0])


@dataclass(frozen=True)
class Reconstruction:
    """The results of a forward pass."""

    hidden: Tensor  # the encoder's last layer, which feeds the latent layer and the pi head
    expected: Tensor  # rows x channels, in scaled units
    residual: Tensor  # rows x channels, in units of the noise; 0 for a missing value

    @property
    def score(self) -> Tensor:
        return compute_score(compute_strength(self.residual))


class Network(nn.Module):
    """Takes scaled rows x channels, with NaN for missing values."""

    # The names of buffers and submodules are keys in weights.safetensors.
    noise: Tensor  # each channel's typical error
    replay: Tensor  # normal rows of the history, for fine-tuning

    def __init__(self, kind: str, channel_count: int) -> None:
        super().__init__()
        self.batch_size = max(64, MAX_BATCH_CELLS // max(channel_count, 128))
        with SkipInitialisation():
            self.coder = (DenseAutoencoder if kind == "dense" else LstmAutoencoder)(channel_count)
            self.to_latent = nn.Linear(self.coder.hidden_size, 2 * self.coder.latent_size)
        self.register_buffer("noise", torch.ones(channel_count))
        self.register_buffer("replay", torch.empty(0))

    def load_tensors(self, tensors: dict[str, Tensor]) -> Self:
        """Load the network's keys of `tensors`."""
        self.replay = torch.empty_like(tensors["replay"])
        self.load_state_dict({key: tensors[key] for key in self.state_dict()})
        return self

    @torch.no_grad()
    def forward(self, rows: Tensor) -> Reconstruction:
        """Reconstruct `rows` from the latent mean."""
        hidden = self.encode(rows)
        expected = self.coder.decode(self.to_latent(hidden)[:, : self.coder.latent_size])
        return Reconstruction(hidden, expected, ((rows - expected) / self.noise).nan_to_num_(0.0))

    def compute_residuals(self, rows: Tensor) -> Tensor:
        """In batches, which bounds the memory of the hidden layers."""
        return torch.cat([self(batch).residual for batch in rows.split(self.batch_size)])

    def compute_loss(self, inputs: Tensor, targets: Tensor, generator: torch.Generator) -> Tensor:
        """Reconstruction plus KL (Kingma and Welling's bound), with a Huber likelihood."""
        mean, log_variance = self.to_latent(self.encode(inputs)).chunk(2, dim=1)
        log_variance = log_variance.clamp(-8, 8) - 4
        epsilon = torch.randn(mean.shape, generator=generator).to(mean.device)
        reconstruction = self.coder.decode(mean + epsilon * (log_variance / 2).exp())
        errors = functional.smooth_l1_loss(
            reconstruction, targets.nan_to_num(0.0), reduction="none", beta=HUBER_DELTA
        )
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(1) / 2
        kl_weight = KL_WEIGHT / self.coder.latent_size
        return (errors * ~targets.isnan()).mean() + kl_weight * divergence.mean()

    def encode(self, rows: Tensor) -> Tensor:
        values = rows.nan_to_num(0.0).clamp_(-MAX_INPUT_MAGNITUDE, MAX_INPUT_MAGNITUDE)
        return self.coder.encode(torch.cat([values, rows.isnan().to(values.dtype)], 1))


def compute_strength(residual: Tensor) -> Tensor:
    """A root mean square over channels, because a single row's largest error is mostly noise."""
    return (ENERGY_FACTOR * residual.square().mean(1)).sqrt()


def compute_score(strength: Tensor) -> Tensor:
    """The score x: near 0 for `strength` below 1, and asymptotically linear above."""
    return (1 + strength**4) ** 0.25 - 1


def _build_mlp(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
