"""The Export, Import marks and Advanced dialogs of the Alarms page."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.flows.alarms.exchange import exports, file_names, mark_import
from ldaad_core.flows.alarms.history import DatasetHistory, load_selection
from ldaad_core.flows.alarms.runs.scheduling import start_training, wait_for_tuning
from ldaad_core.flows.alarms.runs.schema import ModelOptions, TrainOptions
from ldaad_core.flows.alarms.runs.training_range import validate_training_options
from ldaad_core.flows.alarms.uploads.sources import get_roles
from ldaad_core.tables.export.writer import EXPORT_FORMATS
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import layout, text
from ldaad_core.ui.alarms.dialog_state import clear_open_dialog, close_dialog
from ldaad_core.ui.downloads import render_download_button
from ldaad_core.ui.questions import ask_question
from ldaad_core.ui.services import get_job_queue, get_workspace
from ldaad_core.workspace.records import Dataset

TOOL_LABELS = {
    "grafana": "Grafana annotations",
    "nab": "NAB windows",
    "label_studio": "Label Studio tasks",
}
NETWORK_LABELS = {"dense": "Dense", "lstm": "LSTM (much slower)"}


@st.dialog("Export", width="medium", on_dismiss=clear_open_dialog)
def render_export_dialog(dataset: Dataset, name: str | None) -> None:
    """Export the series `name`, or all series if `name` is None."""
    title, stem = dataset.name, file_names.get_dataset_file_stem(dataset)
    if name and get_roles(dataset).split:
        all_names = DatasetHistory(get_workspace(), dataset.id, name).names
        title, stem = name, file_names.get_series_file_stem(name, all_names)
    load_tuned_series = partial(
        wait_for_tuning,
        get_workspace(),
        dataset.id,
        name,
        layout.get_author(),
        get_job_queue().submit,
    )

    def export_marks(tool: str) -> bytes:
        return exports.export_marks(load_selection(get_workspace(), dataset.id, name), tool, title)

    def render_download(label: str, suffix: str, build_content: Callable[[], bytes]) -> None:
        render_download_button(label, build_content, f"{stem}_{suffix}")

    _render_heading("Scores and alarms", "Every row with its scores, or a row for each alarm.")
    with st.container(horizontal=True):
        file_format = st.selectbox(
            "Format", EXPORT_FORMATS, key="export_format", label_visibility="collapsed", width=120
        )
        render_download(
            "Scores",
            f"scores.{file_format}",
            lambda: exports.export_scores(dataset, load_tuned_series(), file_format),
        )
        render_download(
            "Alarm events",
            f"events.{file_format}",
            lambda: exports.export_events(load_tuned_series(), file_format),
        )
    _render_heading(
        "Marks", "With their scopes and notes, except in NAB's file, which holds only incidents."
    )
    with st.container(horizontal=True):
        render_download("Marks as CSV", "marks.csv", partial(export_marks, "csv"))
        if name:
            [series] = load_selection(get_workspace(), dataset.id, name)
            for tool, label in TOOL_LABELS.items():
                if tool != "grafana" or series.scored.time_axis.has_timestamps:
                    render_download(label, f"{tool}.json", partial(export_marks, tool))
            config = partial(exports.export_labelling_config, series)
            render_download("Label Studio config", "config.xml", config)
    _render_heading("Model", "With its marks and threshold. It gives the same scores as this page.")
    render_download(
        "Model", "model.zip", lambda: exports.export_model(dataset, load_tuned_series())
    )
    st.code(
        f"ldaad detect new.csv --model {stem}_model.zip --out scores.csv", None, wrap_lines=True
    )


@st.dialog("Import marks", on_dismiss=clear_open_dialog)
def render_import_dialog(dataset: Dataset, name: str | None) -> None:
    """Ask a question for each `AmbiguousInput`, then close with the import's report."""
    text.render_caption(
        "A CSV with the columns start, end, kind and optionally scope, note and series; Grafana "
        "annotations; NAB windows; or a Label Studio export. They add to the marks that stand."
    )
    file = st.file_uploader("A file of marks", label_visibility="collapsed")
    if file is None:
        return
    if st.session_state.get("questions_about") != file.file_id:
        st.session_state.update(questions_about=file.file_id, questions={})
    questions: dict[str, AmbiguousInput] = st.session_state["questions"]
    answers = {
        option: answer
        for option, question in questions.items()
        if (answer := ask_question(question, file.file_id)) is not None
    }
    if st.button("Import", type="primary", disabled=len(answers) < len(questions)):
        try:
            report = mark_import.import_marks(
                get_workspace(), dataset, name, file.getvalue(), layout.get_author(), **answers
            )
        except InputError as error:
            if not (isinstance(error, AmbiguousInput) and error.choices):
                text.render_notice(str(error), "error")
                return
            questions[error.option] = error.with_traceback(None)
            st.rerun()
        close_dialog(dataset, report)


@st.dialog("Advanced", on_dismiss=clear_open_dialog)
def render_training_dialog(dataset: Dataset, name: str | None) -> None:
    history = DatasetHistory(get_workspace(), dataset.id, name)
    origin = history.get_series(name).origin if name and history.list_trainings(name) else None
    defaults = origin.parameters if origin else TrainOptions()
    text.render_caption(
        f"Train {'this series' if name else 'every series'} again, for example on a stretch that "
        "you know was ordinary. Marks are kept, and the present model stays under Versions."
    )
    with st.form("training", border=False):
        left, right = st.columns(2)
        example = "A time such as 31 Jan 2024 23:59 or 2024-01-31 23:59, or a row number."
        start = left.text_input(
            "Train from",
            defaults.start,
            key="train_from",
            placeholder="the start",
            help=example,
        )
        end = right.text_input(
            "Train until",
            defaults.end,
            key="train_until",
            placeholder="the end",
            help=example,
        )
        window = left.number_input(
            "Window, in rows",
            1,
            2000,
            defaults.model.window,
            key="train_window",
            placeholder="from the data",
        )
        network_index = list(NETWORK_LABELS).index(defaults.model.network)
        network = right.selectbox(
            "Network",
            NETWORK_LABELS,
            network_index,
            NETWORK_LABELS.__getitem__,
            key="train_network",
        )
        seed = left.number_input(
            "Seed", 0, 2**31 - 1, origin.seed if origin else 0, key="train_seed"
        )
        if st.form_submit_button("Train again", type="primary"):
            options = TrainOptions(
                fit=[name] if name else history.names,
                model=ModelOptions(window, network),
                start=start.strip(),
                end=end.strip(),
            )
            try:
                validate_training_options(get_workspace(), dataset, options)
            except InputError as error:
                text.render_notice(str(error), "error")
            else:
                author, submit = layout.get_author(), get_job_queue().submit
                start_training(get_workspace(), dataset.id, author, submit, options, seed)
                close_dialog(dataset, [])
    if origin and name:
        scored = history.get_series(name).scored
        text.render_caption(
            f"A score is final once {format_count(scored.lookahead, 'row')} follow it."
        )


def _render_heading(title: str, explanation: str) -> None:
    with st.container(gap=None):
        st.html(f"<b>{title}</b>")
        text.render_caption(explanation)
