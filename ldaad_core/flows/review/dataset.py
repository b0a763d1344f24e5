"""The immutable contents of a labelled table under one choice of roles and read options."""

import json

import numpy as np
import pandas as pd

from ldaad_core.flows.table_updates.assembly import AssembledTable
from ldaad_core.tables.roles.classes import get_class_key
from ldaad_core.tables.roles.labelled import Roles, extract_labelled_data
from ldaad_core.tables.table import Table
from ldaad_core.workspace.datasets import UploadState


class ReviewDataset:
    """A table with its features, and its given labels as codes into `classes`.

    `reading_key` determines what a row index and a label mean. A decision that was made under
    another key is invalid. An append keeps the key, the row indices and the class codes.

    `tickets` is set if the labels come from tickets. `modified` is when the last file was stored.
    """

    def __init__(
        self,
        dataset_id: str,
        source: AssembledTable,
        roles: Roles,
        reading_key: str = "",
        modified: str = "",
    ) -> None:
        self.id, self.roles, self.reading_key = dataset_id, roles, reading_key
        self.table: Table = source.table
        self.tickets, self.modified = source.tickets, modified
        self.data = extract_labelled_data(self.table, roles)
        codes, names = pd.factorize(self.data.y, sort=True)
        # An appended file can add classes, and can make another spelling the most common one.
        names_by_key = {get_class_key(name): name for name in names}
        earlier = {get_class_key(name): name for name in source.class_order}
        keys = [key for key in earlier | names_by_key if key in names_by_key]
        self.classes: list[str] = [earlier.get(key, names_by_key[key]) for key in keys]
        self.given: np.ndarray = np.array([*map(keys.index, names_by_key), -1])[codes]
        self.class_spellings = {
            name: names_by_key[key] for name, key in zip(self.classes, keys, strict=True)
        }
        self.row_count = len(codes)
        self.file_rows = self.table.file_rows

    def decode_labels(self, codes: np.ndarray) -> pd.Series:
        """Return the class names of `codes`; missing where a code is UNLABELLED."""
        return pd.Series(pd.array(self.classes, "str").take(codes, allow_fill=True))


def compute_reading_key(state: UploadState, label_column: str | None) -> str:
    """The format is stored in the browsers' outboxes. A removal frees row indices for reuse."""
    removals = [len(state.removals)] if state.removals else []
    return json.dumps([state.uploads[0].options, label_column, *removals], sort_keys=True)
