"""Renders a small table of counts and scores."""

import pandas as pd
import streamlit as st

MAX_UNSCROLLED_ROWS = 12
# Ends within a row, which shows that the table scrolls.
SCROLLED_HEIGHT = 405


def render_count_table(table: pd.DataFrame) -> None:
    """Numbers are left-aligned, like the headers that Streamlit draws above them."""
    columns = {
        str(name): st.column_config.NumberColumn(
            format="%,d" if column.dtype.kind in "iu" else None, alignment="left"
        )
        for name, column in table.select_dtypes("number").items()
    }
    is_short = len(table) <= MAX_UNSCROLLED_ROWS
    st.dataframe(table, height="content" if is_short else SCROLLED_HEIGHT, column_config=columns)
