"""The VAE. One set of weights serves every channel and time scale, each with a learned bias."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldaad_core.series.detector.patches import (
    BIN_COUNT,
    BINS_PER_BLOCK,
    BLOCK_COUNT,
    FEATURE_COUNT,
    ROUGHNESS,
    SHAPE,
)
from ldaad_core.series.weights import SkipInitialisation

HIDDEN_SIZE, LATENT_SIZE = 48, 8
# The encoder's input is clamped, so that no fault moves the reconstruction far.
MAX_INPUT = 4.0
HUBER_DELTA = 0.1
KL_WEIGHT = 0.002


class DenseCoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Linear(FEATURE_COUNT + BLOCK_COUNT, HIDDEN_SIZE)
        self.hidden = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.from_latent = nn.Linear(LATENT_SIZE, HIDDEN_SIZE)
        self.output = nn.Linear(HIDDEN_SIZE, FEATURE_COUNT)

    def encode(self, features: Tensor, is_missing: Tensor, bias: Tensor) -> Tensor:
        inputs = torch.cat([features, is_missing], -1)
        return self.hidden(self.input(inputs).add_(bias).relu_()).relu_()

    def decode(self, latent: Tensor, bias: Tensor) -> Tensor:
        return self.output(self.from_latent(latent).add_(bias).relu_())


class LstmCoder(nn.Module):
    """An LSTM on each side of the latent layer, with one time step for each block."""

    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Linear(BINS_PER_BLOCK + 2, HIDDEN_SIZE)
        self.encoder = nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE, batch_first=True)
        self.from_latent = nn.Linear(LATENT_SIZE, HIDDEN_SIZE)
        self.decoder = nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE, batch_first=True)
        self.output = nn.Linear(HIDDEN_SIZE, BINS_PER_BLOCK + 1)

    def encode(self, features: Tensor, is_missing: Tensor, bias: Tensor) -> Tensor:
        shape = features[..., SHAPE].unflatten(-1, (BLOCK_COUNT, -1))
        inputs = torch.cat([shape, features[..., ROUGHNESS, None], is_missing[..., None]], -1)
        steps = (self.input(inputs) + bias[..., None, :]).flatten(0, -3)
        return self.encoder(steps)[0][:, -1].unflatten(0, features.shape[:-1])

    def decode(self, latent: Tensor, bias: Tensor) -> Tensor:
        steps = (self.from_latent(latent) + bias).reshape(-1, 1, HIDDEN_SIZE)
        outputs = self.output(self.decoder(steps.expand(-1, BLOCK_COUNT, -1))[0])
        features = torch.cat([outputs[..., :-1].reshape(-1, BIN_COUNT), outputs[..., -1]], -1)
        return features.unflatten(0, latent.shape[:-1])


CODERS: dict[str, type[DenseCoder | LstmCoder]] = {"dense": DenseCoder, "lstm": LstmCoder}


class PatchVAE(nn.Module):
    """A *group* is one channel at one time scale. Features are normalised, with NaN in gaps."""

    def __init__(self, kind: str, group_count: int) -> None:
        super().__init__()
        with SkipInitialisation():
            self.coder = CODERS[kind]()
            self.to_latent = nn.Linear(HIDDEN_SIZE, 2 * LATENT_SIZE)
        self.group_biases = nn.Parameter(torch.zeros(group_count, 2, HIDDEN_SIZE))

    def encode(self, features: Tensor, groups: Tensor) -> Tensor:
        """The encoder's last hidden layer. `groups` broadcasts to the leading dimensions."""
        is_missing = features[..., ROUGHNESS].isnan().float()
        inputs = features.nan_to_num(0.0).clamp_(-MAX_INPUT, MAX_INPUT)
        return self.coder.encode(inputs, is_missing, self.group_biases[groups, 0])

    def forward(self, features: Tensor, groups: Tensor) -> Tensor:
        """The features that each patch should have had, decoded from the posterior mean."""
        latent = self.to_latent(self.encode(features, groups))[..., :LATENT_SIZE]
        return self.coder.decode(latent, self.group_biases[groups, 1])

    def compute_losses(
        self, inputs: Tensor, targets: Tensor, groups: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Each patch's negative ELBO (Kingma and Welling 2014), with a Huber likelihood."""
        mean, log_variance = self.to_latent(self.encode(inputs, groups)).chunk(2, -1)
        log_variance = log_variance.clamp(-8, 8) - 4
        noise = torch.randn(mean.shape, generator=generator).to(mean.device)
        latent = mean + noise * (log_variance / 2).exp()
        outputs = self.coder.decode(latent, self.group_biases[groups, 1])
        errors = functional.smooth_l1_loss(
            outputs, targets.nan_to_num(0.0), reduction="none", beta=HUBER_DELTA
        )
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).mean(-1) / 2
        return (errors * ~targets.isnan()).mean(-1) + KL_WEIGHT * divergence
