"""Widgets that show a dataset's inferred read options and let the user override them."""

from collections.abc import Sequence
from dataclasses import fields

import streamlit as st

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.flows import datasets, read_options
from ldaad_core.tables.messages import format_count
from ldaad_core.tables.options import ReadOptions
from ldaad_core.tables.table import Table
from ldaad_core.ui import text
from ldaad_core.ui.questions import (
    VALUE_LABELS,
    call_with_answers,
    format_option_value,
    get_option_title,
)
from ldaad_core.ui.services import get_workspace
from ldaad_core.workspace.records import Dataset

_PENDING_CHANGE_KEY = "pending_read_change"


def read_table_or_prompt(dataset: Dataset) -> Table:
    """Return the dataset's table; on `InputError`, show it with the option inputs and stop."""
    if pending_change := st.session_state.pop(_PENDING_CHANGE_KEY, None):
        _change_option(dataset, *pending_change)
    try:
        with st.spinner("Reading the file"):
            return datasets.read_dataset(get_workspace(), dataset)
    except AmbiguousInput as question:
        text.render_notice(str(question), "warning")
        _render_option_input(dataset, question.option, None, question.choices)
    except InputError as error:
        text.render_notice(str(error), "error")
        with st.expander("Say how to read it"), st.container(horizontal=True):
            for name in (field.name for field in fields(ReadOptions)):
                if name != "reader_version":
                    _render_option_input(dataset, name, None, list(VALUE_LABELS.get(name, ())))
    return st.stop()


def render_option_inputs(dataset: Dataset, table: Table, is_locked: bool) -> None:
    with st.container(horizontal=True):
        for guess in table.guesses:
            _render_option_input(dataset, guess.option, guess.value, guess.choices, is_locked)
    text.render_notices(table.notes)


def _change_option(dataset: Dataset, dataset_id: str, option: str, value: str | None) -> None:
    """Apply the change, or open a confirmation dialog if it would alter a confirmed table."""
    if dataset_id != dataset.id:
        return
    if dataset.job is None:
        read_options.set_unconfirmed_option(get_workspace(), dataset, option, value)
        return
    try:
        change = read_options.plan_read_change(get_workspace(), dataset, {option: value})
    except InputError:
        change = None  # The dialog shows the error, or asks its question.
    if change and not change.changes_table:
        read_options.apply_read_change(get_workspace(), dataset, change)
    else:
        _confirm_change(dataset, option, value)


@st.dialog("Read the file another way?")
def _confirm_change(dataset: Dataset, option: str, value: str | None) -> None:
    workspace = get_workspace()
    label = "the guess" if value is None else format_option_value(option, value)
    text.render_caption(f"{get_option_title(option)}: {label}")
    change = call_with_answers(
        lambda answers: read_options.plan_read_change(
            workspace, dataset, {option: value} | answers
        ),
        f"{dataset.id}_{option}_{value}",
    )
    if change and change.changes_table:
        row_count, column_count = change.table.frame.shape
        size = f"{format_count(row_count, 'row')}, {format_count(column_count, 'column')}"
        lines = [f"This gives a different table: {size}."]
        if workspace.datasets.has_runs(dataset.id):
            lines.append("The runs and models of the present table will be deleted.")
        lines.append(
            "The columns keep their roles."
            if change.keeps_roles
            else "The roles no longer fit, so you will choose them again."
        )
        text.render_notices(lines, "warning")
    with st.container(horizontal=True):
        if st.button("Read it this way", type="primary", disabled=not change) and change:
            read_options.apply_read_change(workspace, workspace.datasets.get(dataset.id), change)
            st.rerun()
        if st.button("Cancel"):
            st.rerun()


def _render_option_input(
    dataset: Dataset,
    option: str,
    guessed_value: object,
    choices: Sequence[str],
    is_locked: bool = False,
) -> None:
    """An empty selection means that the option is inferred; the guess is the placeholder."""
    workspace, key = get_workspace(), f"{option}_{dataset.id}"
    options = workspace.datasets.list_uploads(dataset.id)[0].options

    def queue_change() -> None:
        st.session_state[_PENDING_CHANGE_KEY] = (dataset.id, option, st.session_state[key])

    def format_value(value: object) -> str:
        return format_option_value(option, value)

    stored_value = st.session_state[key] = options.get(option)
    empty_placeholder = "Choose" if choices and guessed_value is None else "None found"
    st.selectbox(
        get_option_title(option),
        list(
            dict.fromkeys([*map(str, choices), *([] if stored_value is None else [stored_value])])
        ),
        index=None,
        format_func=format_value,
        placeholder=empty_placeholder if guessed_value is None else format_value(guessed_value),
        accept_new_options=option not in ("decimal", "date_order", "sheet"),
        key=key,
        on_change=queue_change,
        disabled=is_locked,
        width=135,
    )
