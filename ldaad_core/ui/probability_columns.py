"""The part of the roles form that selects the probability columns of a user's own model."""

from functools import lru_cache

import streamlit as st

from ldaad_core.tables import limits
from ldaad_core.tables.cells import is_number
from ldaad_core.tables.roles.classes import extract_classes
from ldaad_core.tables.roles.probabilities import guess_column_class
from ldaad_core.tables.table import Table
from ldaad_core.ui import text


def select_probability_columns(
    table: Table, label: str, columns: list[str], defaults: dict[str, str], key: str
) -> dict[str, str]:
    """Return the class of each selected column. Stops the page while a column has no class."""
    candidates = [name for name in columns if name in _list_probability_columns(table)]
    if not candidates:
        return {}
    with st.expander("Use your own model's probabilities", expanded=bool(defaults)):
        selected = st.multiselect(
            "Probability columns",
            candidates,
            [name for name in defaults if name in candidates],
            placeholder="None: LDAAD trains its own model",
            help="One column for each class, or a single column for two classes. They must be "
            "out of sample: from a model that was not trained on the row.",
            key=f"probabilities_{key}",
        )
        classes = _list_classes(table, label) if selected else []
        with st.container(horizontal=True):
            classes_by_column = {
                column: _select_class(column, classes, defaults.get(column), key)
                for column in selected
            }
        if None in classes_by_column.values():
            text.render_notice("Choose the class that each column is the probability of.")
            st.stop()
    return {column: name for column, name in classes_by_column.items() if name is not None}


def _select_class(column: str, classes: list[str], default: str | None, key: str) -> str | None:
    default = default if default in classes else guess_column_class(column, classes)
    with st.container(width=200, gap=None):
        text.render_caption(f"{column} is for")  # A widget's label would be parsed as Markdown.
        return st.selectbox(
            "Class",
            classes,
            None if default is None else classes.index(default),
            placeholder="Choose a class",
            key=f"class_{column}_{key}",
            label_visibility="collapsed",
        )


@lru_cache(maxsize=4)
def _list_probability_columns(table: Table) -> set[str]:
    return {
        str(name)
        for name, column in table.frame.items()
        if is_number(column) and column.notna().any() and column.min() >= 0 and column.max() <= 1
    }


@lru_cache(maxsize=4)
def _list_classes(table: Table, label: str) -> list[str]:
    return sorted(extract_classes(table, label)[0].dropna().unique()[: limits.MAX_CLASSES])
