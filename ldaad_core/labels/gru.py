"""The paper's second classifier, as a scikit-learn estimator."""

import math
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from torch import nn

PREDICT_BATCH_ROWS = 8192


class GRUClassifier(ClassifierMixin, BaseEstimator):
    """Two GRU layers of ten units, trained with cross-entropy.

    The paper does not say how a row becomes a sequence. It is split into `n_steps` equal parts.

    Parameters
    ----------
    n_steps : int
        Length of the sequence that a row is read as.
    n_updates : int
        Adam steps, each on 256 rows drawn at random.
    random_state : int, optional
        Seed for the weights and the batches.

    Examples
    --------
    >>> X, y = np.array([[0.0], [0.1], [5.0], [5.1]]), np.array([0, 0, 1, 1])
    >>> GRUClassifier(n_updates=50, random_state=0).fit(X, y).predict(X).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self, n_steps: int = 1, n_updates: int = 400, random_state: int | None = None
    ) -> None:
        self.n_steps = n_steps
        self.n_updates = n_updates
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Train on a matrix of finite numbers."""
        rng = np.random.default_rng(self.random_state)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.scaler_ = StandardScaler().fit(np.arcsinh(X))
        sequences, targets = self._build_sequences(X), torch.from_numpy(codes)
        self.network_ = _GRUNetwork(sequences.shape[2], len(self.classes_), rng)
        optimizer = torch.optim.Adam(self.network_.parameters(), lr=0.01)
        for _ in range(self.n_updates):
            batch = torch.from_numpy(rng.integers(len(targets), size=256))
            optimizer.zero_grad()
            nn.functional.cross_entropy(self.network_(sequences[batch]), targets[batch]).backward()
            optimizer.step()
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        with torch.no_grad():
            logits = [
                self.network_(batch) for batch in self._build_sequences(X).split(PREDICT_BATCH_ROWS)
            ]
        return torch.cat(logits).softmax(dim=1).numpy()

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _build_sequences(self, X: np.ndarray) -> torch.Tensor:
        scaled = self.scaler_.transform(np.arcsinh(X)).astype(np.float32)
        padded = np.pad(scaled, [(0, 0), (0, -scaled.shape[1] % self.n_steps)])
        return torch.from_numpy(padded.reshape(len(X), self.n_steps, -1))


class _GRUNetwork(nn.Module):
    HIDDEN_SIZE = 10

    def __init__(self, n_inputs: int, n_classes: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.gru = nn.GRU(n_inputs, self.HIDDEN_SIZE, num_layers=2, batch_first=True)
        self.head = nn.Linear(self.HIDDEN_SIZE, n_classes)
        # torch's default generator is global, so fits in other threads would change its state.
        bound = 1 / math.sqrt(self.HIDDEN_SIZE)
        for weights in self.parameters():
            weights.data.copy_(torch.from_numpy(rng.uniform(-bound, bound, weights.shape)))

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        return self.head(self.gru(sequences)[0][:, -1])
