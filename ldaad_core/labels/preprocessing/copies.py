"""Identical rows. Copies of one record share one labelling, so they count as one observation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ldaad_core.labels.preprocessing.dataset import Dataset
from ldaad_core.labels.selection import UNLABELLED

# A larger set of identical rows is a frequent value of the features, not one copied record.
MAX_COPY_COUNT = 32


def find_duplicates(frame: pd.DataFrame, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per row: the index of the first identical row, and whether their labels conflict."""
    hashable = frame.set_axis(range(frame.shape[1]), axis=1)
    hashable = hashable.astype(dict.fromkeys(hashable.columns[hashable.dtypes == "object"], "str"))
    hash_codes, unique_hashes = pd.factorize(pd.util.hash_pandas_object(hashable, index=False))
    first_rows = np.full(len(unique_hashes), len(hash_codes))
    np.minimum.at(first_rows, hash_codes, np.arange(len(hash_codes)))
    is_labelled = given != UNLABELLED
    min_codes = np.full(len(unique_hashes), given.max())
    max_codes = np.zeros(len(unique_hashes), given.dtype)
    np.minimum.at(min_codes, hash_codes[is_labelled], given[is_labelled])
    np.maximum.at(max_codes, hash_codes[is_labelled], given[is_labelled])
    return first_rows[hash_codes], is_labelled & (min_codes < max_codes)[hash_codes]


def link_copies(data: Dataset, twins: np.ndarray, is_conflicting: np.ndarray) -> Dataset:
    """Return `data` with `originals`, from the results of `find_duplicates`.

    Conflicts show that identical rows were labelled independently. Each set of identical rows is
    therefore cut into parts of at most 1 / (the table's share of conflicting rows) copies.
    """
    part_size = int(1 / max(is_conflicting.mean(), 1 / MAX_COPY_COUNT))
    rows = np.flatnonzero((np.bincount(twins)[twins] > 1) & data.is_labelled & ~data.trusted)
    if part_size == 1 or not len(rows):
        return data
    rows = rows[np.argsort(twins[rows], kind="stable")]
    set_starts = np.searchsorted(twins[rows], twins[rows])
    originals = np.arange(len(twins))
    originals[rows] = rows[np.arange(len(rows)) - (np.arange(len(rows)) - set_starts) % part_size]
    return replace(data, originals=originals)
