"""The cells by which a person recognises a row: its device, its time and descriptive text."""

import numpy as np
import pandas as pd

from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.tables.cells import is_text
from ldaad_core.tables.joining.concatenation import FILE_COLUMN
from ldaad_core.tables.messages import truncate_text
from ldaad_core.tables.table import RESULT_COLUMN_PREFIX
from ldaad_core.tables.tickets.labelling import TICKET_COLUMN

MAX_DISPLAYED_COLUMNS = 8
MAX_CELL_LENGTH = 300
MAX_DISTINCT_VALUES = 3
MAX_SAMPLE_ROWS = 20


class RowIdentifiers:
    """Selects the group and time columns, the columns that are not features, and text features."""

    def __init__(self, dataset: ReviewDataset) -> None:
        roles, frame = dataset.roles, dataset.table.frame
        features = set(roles.features)
        names = [
            name
            for name in frame
            if name != roles.label
            if name in (TICKET_COLUMN, FILE_COLUMN) or not name.startswith(RESULT_COLUMN_PREFIX)
            if name not in features or is_text(frame[name])
        ]
        names.sort(
            key=lambda name: (
                name != roles.group,
                name != roles.time,
                name in features,
                not is_text(frame[name]),
            )
        )
        # Twice the displayed count, because a row's empty cells are skipped.
        names = names[: 2 * MAX_DISPLAYED_COLUMNS]
        titles = {TICKET_COLUMN: "ticket", FILE_COLUMN: "file"}
        titles = {name: title for name, title in titles.items() if title not in frame}
        self._cells = {titles.get(name, name): dataset.table.cells[name].array for name in names}
        self._caption_columns = roles.group, roles.time

    def describe_row(self, row: int) -> list[tuple[str, str]]:
        """Return (column name, cell) pairs."""
        return _format_cells({name: [cells[row]] for name, cells in self._cells.items()})

    def describe_rows(self, rows: np.ndarray) -> list[tuple[str, str]]:
        """Omits the group, the time, and columns with over MAX_DISTINCT_VALUES in `rows`."""
        sample = rows[:: len(rows) // MAX_SAMPLE_ROWS + 1].tolist()
        values_by_column = {
            name: list({str(cells[row]): cells[row] for row in sample}.values())
            for name, cells in self._cells.items()
            if name not in self._caption_columns
        }
        return _format_cells(
            {
                name: values
                for name, values in values_by_column.items()
                if len(values) <= MAX_DISTINCT_VALUES
            }
        )


def _format_cells(values_by_column: dict[str, list[object]]) -> list[tuple[str, str]]:
    pairs = []
    for name, values in values_by_column.items():
        texts = (str(value).strip() for value in values if pd.isna(value) is not True)
        if text := "; ".join(filter(None, texts)):
            pairs.append((name, truncate_text(text, MAX_CELL_LENGTH)))
    return pairs[:MAX_DISPLAYED_COLUMNS]
