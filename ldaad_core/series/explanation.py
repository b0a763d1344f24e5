"""The expected values of an interval, and each channel's contribution to its score."""

from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Explanation:
    """The breakdown of an interval's scores. Each frame has its index and the model's channels.

    Attributes
    ----------
    expected, lower, upper : DataFrame
        The expected values and the bounds of the normal range, in the data's units.
    contributions : DataFrame
        Each channel's part of the score; a row sums to its score.
    shares : Series
        Each channel's share of the interval's squared scores; sums to 1.
    kinds : Series
        Each alarming row's kind of fault, on the channel that contributes most: "spike", "level",
        "stuck", "more_noise", "less_noise", "shape", "relation" or "out_of_range".
        Otherwise "unknown".
    mark : label or None
        The false-alarm mark with the largest total score reduction in the interval.

    Examples
    --------
    >>> import numpy as np
    >>> from ldaad_core import UnifiedVAE
    >>> series = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["a", "b"])
    >>> model = UnifiedVAE(random_state=0).fit(series)
    >>> series.loc[300:305, "b"] += 20
    >>> model.explain(series, 300, 305).shares.idxmax()
    'b'
    """

    expected: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    contributions: pd.DataFrame
    shares: pd.Series
    mark: Hashable | None
    kinds: pd.Series
