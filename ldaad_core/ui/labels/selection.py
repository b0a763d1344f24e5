"""The table's selection, held as row ids. Streamlit reports it as indices into the grid."""

from dataclasses import dataclass, field

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ldaad_core.flows.review import row_search
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.tables.messages import format_count
from ldaad_core.workspace.records import generate_id

STATE_KEY = "table_selection"
MAX_DISPLAYED_ROWS = 500
MAX_DISPLAYED_CELLS = 100_000


@dataclass
class TableSelection:
    """`widget_id` changes with `displayed_rows`, so grid indices never outlive their rows."""

    reading_key: tuple[str, str]
    filters: row_search.RowFilters
    displayed_rows: list[int]
    checked_rows: list[int]
    widget_id: str = field(default_factory=generate_id)
    selects_all: bool = False


def clear_selection() -> None:
    st.session_state.pop(STATE_KEY, None)


def render_selectable_rows(
    session: ReviewSession, filters: row_search.RowFilters, toolbar: DeltaGenerator
) -> np.ndarray:
    """Draw the grid, and its "Select all" box in `toolbar`. Returns the selected row ids."""
    matching_rows = row_search.find_rows(session, filters)
    selection = _update_selection(session, filters, matching_rows)
    displayed_rows = np.array(selection.displayed_rows, int)
    grid_key, checkbox_key = f"grid_{selection.widget_id}", f"all_{selection.widget_id}"

    def store_checked_rows() -> None:
        indices = st.session_state[grid_key]["selection"]["rows"]
        selection.checked_rows, selection.selects_all = displayed_rows[indices].tolist(), False

    def store_select_all() -> None:
        selection.selects_all = st.session_state[checkbox_key]

    checked_indices = np.flatnonzero(np.isin(displayed_rows, selection.checked_rows)).tolist()
    st.dataframe(
        row_search.describe_rows(session, displayed_rows),
        key=grid_key,
        on_select=store_checked_rows,
        selection_default={"selection": {"rows": checked_indices}},
        hide_index=True,
        height=400,
        placeholder="",
        column_config={
            "Row": st.column_config.NumberColumn(format="%d", pinned=True),
            "Confidence": st.column_config.ProgressColumn(
                format="percent", min_value=0, max_value=1, step=0.01
            ),
        },
    )
    is_truncated = len(displayed_rows) < len(matching_rows)
    suffix = f" (the first {len(displayed_rows):,} are shown)" if is_truncated else ""
    st.session_state[checkbox_key] = selection.selects_all
    toolbar.checkbox(
        f"Select all: {format_count(len(matching_rows), 'row')} found{suffix}",
        key=checkbox_key,
        on_change=store_select_all,
        disabled=bool(selection.checked_rows) or not len(matching_rows),
    )
    return matching_rows if selection.selects_all else np.array(selection.checked_rows, int)


def _update_selection(
    session: ReviewSession, filters: row_search.RowFilters, matching_rows: np.ndarray
) -> TableSelection:
    """While rows are checked, the displayed rows change only with `filters`."""
    dataset = session.dataset
    reading_key = dataset.id, dataset.reading_key
    max_row_count = min(MAX_DISPLAYED_ROWS, MAX_DISPLAYED_CELLS // len(dataset.table.header))
    updated = TableSelection(reading_key, filters, matching_rows[:max_row_count].tolist(), [])
    previous: TableSelection | None = st.session_state.get(STATE_KEY)
    if previous and previous.reading_key == reading_key:
        if previous.filters != filters:
            updated.checked_rows = [
                row for row in previous.checked_rows if row in updated.displayed_rows
            ]
        elif previous.checked_rows or previous.displayed_rows == updated.displayed_rows:
            return previous
        else:
            updated.selects_all = previous.selects_all
    st.session_state[STATE_KEY] = updated
    return updated
