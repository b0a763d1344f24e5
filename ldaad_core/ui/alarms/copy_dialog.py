"""The dialog that applies a mark to other series of a fleet, after a preview."""

import pandas as pd
import streamlit as st

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.fleet import copies
from ldaad_core.flows.alarms.formatting import KIND_LABELS, SCOPE_LABELS, format_time
from ldaad_core.flows.alarms.history import DatasetHistory, SeriesHistory
from ldaad_core.flows.alarms.marks import MarkContent
from ldaad_core.flows.alarms.outcomes import Outcome
from ldaad_core.flows.alarms.runs.schema import PreviewRun, SeriesPreview, decode_preview_run
from ldaad_core.tables.messages import format_count, format_names
from ldaad_core.ui import layout, runs, text
from ldaad_core.ui.alarms import dialog_state
from ldaad_core.ui.services import get_job_queue, get_workspace
from ldaad_core.workspace.records import Dataset

COPY_DIALOG_LABEL = "Apply to other series"
TABLE_ROW_PIXELS, MAX_UNSCROLLED_ROWS = 30, 8
_MARK_IDS_KEY, _PREVIEW_ID_KEY = "alarms_copied_mark_ids", "alarms_preview_run_id"


def open_copy_dialog(dataset_id: str, mark_ids: list[str]) -> None:
    st.session_state.update({_MARK_IDS_KEY: mark_ids, _PREVIEW_ID_KEY: 0})
    dialog_state.open_dialog(COPY_DIALOG_LABEL, dataset_id)


def _dismiss_dialog() -> None:
    if preview := get_workspace().runs.get(st.session_state[_PREVIEW_ID_KEY]):
        get_workspace().runs.stop(preview.id, "cancelled")
    dialog_state.clear_open_dialog()


@st.dialog(COPY_DIALOG_LABEL, width="large", on_dismiss=_dismiss_dialog)
def render_copy_dialog(dataset: Dataset, name: str) -> None:
    history = DatasetHistory(get_workspace(), dataset.id, name)
    source, mark_ids = history.get_series(name), st.session_state[_MARK_IDS_KEY]
    marks = [MarkContent.from_mark(mark) for mark in source.marks.values() if mark.id in mark_ids]
    if not marks:
        text.render_notice("That mark has been removed.", "warning")
        return
    text.render_caption("\n".join(_describe_mark(source, mark) for mark in marks))
    other_names = [other for other in history.get_scored_names() if other != name]
    chosen_names = st.multiselect(
        "Series", other_names, key="copy_names", placeholder=f"All {len(other_names):,} others"
    )
    names = chosen_names or other_names
    preview = _find_preview(marks, names)
    if preview:
        runs.render_run_status(preview)
    if preview and preview.state == "done":
        rows = [row for row in preview.result.series if row.name in set(names)]
        _render_preview(rows, is_incident=marks[0].kind == "incident")
        _render_apply_button(dataset, preview, [row.name for row in rows if row.is_applicable])
    elif not (preview and preview.is_unfinished) and st.button("Preview", type="primary"):
        author, submit = layout.get_author(), get_job_queue().submit
        run = copies.start_preview(get_workspace(), dataset.id, marks, names, author, submit)
        st.session_state[_PREVIEW_ID_KEY] = run.id
        st.rerun()


def _find_preview(marks: list[MarkContent], names: list[str]) -> PreviewRun | None:
    """Return this dialog's preview, if it is of `marks` and covers `names`."""
    run = get_workspace().runs.get(st.session_state[_PREVIEW_ID_KEY])
    preview = decode_preview_run(run) if run else None
    if preview and preview.parameters.marks == marks and {*names} <= {*preview.parameters.names}:
        return preview
    return None


def _describe_mark(series: SeriesHistory, mark: MarkContent) -> str:
    start, end = (format_time(series.scored, time) for time in (mark.start, mark.end))
    scope = SCOPE_LABELS.get(mark.scope, "Each series finds its own schedule")
    suffix = f" {scope}." if mark.kind == "false_alarm" else ""
    return f"{KIND_LABELS[mark.kind]} from {start} to {end}.{suffix}"


def _render_preview(rows: list[SeriesPreview], is_incident: bool) -> None:
    """Series that would lose an incident come first, then those with the most silenced alarms."""
    outcomes = {row.name: row.outcome or Outcome() for row in rows}
    table = pd.DataFrame(
        {
            "Series": row.name,
            "Taken to mean": row.description,
            "Alarms silenced": outcomes[row.name].silenced_count,
            "Alarms added": outcomes[row.name].raised_count,
            "Incidents lost": outcomes[row.name].lost_count,
            "First silenced": ", ".join(row.silenced_times),
        }
        for row in rows
    ).sort_values(["Incidents lost", "Alarms silenced"], ascending=False, kind="stable")
    st.dataframe(
        table.drop(
            columns=["Alarms silenced", "First silenced"] if is_incident else "Alarms added"
        ),
        hide_index=True,
        row_height=TABLE_ROW_PIXELS,
        height=38 + TABLE_ROW_PIXELS * min(len(table), MAX_UNSCROLLED_ROWS),
    )
    total = sum(outcomes.values(), Outcome())
    effect = f"{format_count(total.silenced_count, 'alarm')} would be silenced"
    if is_incident:
        effect = f"{format_count(total.raised_count, 'alarm')} would be added"
    text.render_caption(f"{effect}. Nothing is stored yet.")
    if losing_names := [name for name, outcome in outcomes.items() if outcome.lost_count]:
        text.render_notice(
            f"{format_count(total.lost_count, 'known incident')} would no longer alarm, in "
            f"{format_names(losing_names)}. Choose the series above to leave those out.",
            "error",
        )


def _render_apply_button(dataset: Dataset, preview: PreviewRun, names: list[str]) -> None:
    if st.button(f"Apply to {len(names):,} series", type="primary", disabled=not names):
        author, submit = layout.get_author(), get_job_queue().submit
        try:
            changed_names = copies.copy_marks(get_workspace(), preview, names, author, submit)
        except InputError as error:
            text.render_notice(str(error), "error")
            return
        report = f"Applied to {len(changed_names):,} series. Undo under All series takes it back."
        dialog_state.close_dialog(dataset, [report])
