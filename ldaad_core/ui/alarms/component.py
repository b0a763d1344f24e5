"""Mounts the Alarms component, and responds to its requests.

Streamlit may merge or drop reruns, so each request is self-contained, and the browser repeats it
until it has a response.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
import streamlit as st

from ldaad_core.errors import InputError, LdaadError
from ldaad_core.flows.alarms.actions.commands import Command, decode_command
from ldaad_core.flows.alarms.actions.descriptions import (
    describe_group_targets,
    describe_undo_targets,
)
from ldaad_core.flows.alarms.runs.scheduling import wait_for_next_scores
from ldaad_core.flows.alarms.updates import AlarmUpdate, FleetView, update_alarms
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.ui import layout
from ldaad_core.ui.alarms import chart, fleet, panels
from ldaad_core.ui.alarms.copy_dialog import open_copy_dialog
from ldaad_core.ui.alarms.protocol import Part, Request, Response, UndoButtons
from ldaad_core.ui.frontend.components import create_alarm_panel
from ldaad_core.ui.services import get_job_queue, get_workspace

MAX_SESSION_ACKNOWLEDGEMENTS = 1000
# How long a request waits for a pending fine-tune. The browser's next action waits as long.
LONG_POLL_SECONDS = 0.15
_APPLYING_TEXT = "Applying the marks…"
_NOT_APPLIED_TEXT = "Your marks are saved, but cannot be applied yet."


class _PartBuilder(NamedTuple):
    """`repr(state)` is the part's stamp; it changes whenever the result of `build` can."""

    state: object
    build: Callable[[], Part]


# After a reconnect, Streamlit's frontend reruns the page only if the last run was a fragment's or
# a fragment has `run_every`. Without that rerun, a restarted server drops every request.
@st.fragment(run_every="10min")
def render_alarm_component(dataset_id: str, name: str | None) -> None:
    """Render the series `name`, or the fleet if `name` is None."""
    key = f"desk_{dataset_id}_{(name or '').encode().hex()}"
    document = st.session_state.get(key, {}).get("request") or {}
    request = msgspec.convert(document, Request, strict=False)
    response = Response(
        dataset_id=dataset_id,
        series_name=name,
        number=request.number,
        account_id=layout.get_account_id(),
    )
    try:
        view = _handle_request(request, response)
        if isinstance(view, AlarmView) and _is_only_waiting(response):
            wait_for_next_scores(view.series, LONG_POLL_SECONDS)
            _handle_request(request, response)
    except LdaadError as error:
        response.error = str(error)
    result = create_alarm_panel()(
        key=key,
        data=msgspec.to_builtins(response, enc_hook=np.generic.item),
        on_request_change=lambda: None,
        on_open_change=lambda: None,
        on_copy_change=lambda: None,
    )
    if mark_ids := result.get("copy"):
        open_copy_dialog(dataset_id, mark_ids)
        st.rerun()
    if selected_name := result.get("open"):
        st.query_params["series"] = selected_name
        st.rerun()


def _is_only_waiting(response: Response) -> bool:
    has_news = response.parts or response.acknowledgements or response.error
    return bool(response.progress) and not has_news


def _handle_request(request: Request, response: Response) -> AlarmView | FleetView | None:
    """Fill in `response`, which keeps its acknowledgements if building a part raises."""
    author = layout.get_author()
    # A rejected command is not stored, so only this record stops a resend from taking effect.
    acknowledged: dict[str, str] = st.session_state.setdefault("acknowledged_actions", {})
    update = update_alarms(
        get_workspace(),
        response.dataset_id,
        response.series_name,
        _decode_new_commands(request, acknowledged),
        author,
        get_job_queue().submit,
        request.chart_range,
    )
    acknowledged.update(update.acknowledgements)
    action_ids = (str(entry.get("action")) for entry in request.commands)
    response.acknowledgements = {
        action_id: acknowledged[action_id] for action_id in action_ids if action_id in acknowledged
    }
    for action_id in list(acknowledged)[:-MAX_SESSION_ACKNOWLEDGEMENTS]:
        del acknowledged[action_id]
    _set_status(response, update)
    # The browser keeps polling until every row is scored, so it gets the other parts next.
    is_partly_scored = isinstance(update.view, AlarmView) and update.view.viewport_run is not None
    is_plot_urgent = is_partly_scored and "plot" in request.stamps
    for name, (state, build) in _get_part_builders(update, request, author).items():
        if request.stamps.get(name) != (stamp := repr(state)):
            response.parts[name] = msgspec.structs.replace(build(), stamp=stamp)
            if name == "plot" and is_plot_urgent:
                break
    return update.view


def _decode_new_commands(request: Request, acknowledged: dict[str, str]) -> list[Command]:
    """Return the commands that are not `acknowledged`. An invalid one is added to that instead."""
    commands = []
    for entry in request.commands:
        if (action_id := str(entry.get("action"))) not in acknowledged:
            try:
                commands.append(decode_command(entry))
            except InputError as error:
                acknowledged[action_id] = str(error)
    return commands


def _set_status(response: Response, update: AlarmUpdate) -> None:
    response.error, response.is_deleted, response.progress = update.error, update.is_deleted, ""
    match update.view:
        case FleetView() as fleet_view:
            if any(series.is_tuning_pending for series in fleet_view.series):
                response.progress = _APPLYING_TEXT
        case AlarmView() as view:
            series, error = view.series, update.scheduling_error
            response.tuning_error = series.failure
            if series.is_tuning_pending:
                response.progress = "Scoring the rest…" if view.viewport_run else _APPLYING_TEXT
                if series.tuning_runs:
                    error = get_job_queue().get_unrecorded_error(series.tuning_runs[0]) or error
            if error:
                response.error = f"{_NOT_APPLIED_TEXT} {error}"


def _get_part_builders(
    update: AlarmUpdate, request: Request, author: str
) -> dict[str, _PartBuilder]:
    match update.view:
        case AlarmView() as view:
            return _get_series_part_builders(view, request, author)
        case FleetView() as fleet_view:
            return _get_fleet_part_builders(fleet_view, author)
    return {}


def _get_fleet_part_builders(view: FleetView, author: str) -> dict[str, _PartBuilder]:
    history, state = view.history, hash(tuple(map(fleet.get_row_key, view.series)))
    action_count = history.workspace.series_actions.get_length(history.dataset_id)
    return {
        "undo": _PartBuilder(
            (action_count, author), lambda: UndoButtons(*describe_group_targets(history, author))
        ),
        "fleet": _PartBuilder(state, partial(fleet.build_table, view)),
    }


def _get_series_part_builders(
    view: AlarmView, request: Request, author: str
) -> dict[str, _PartBuilder]:
    series, viewport = view.series, view.scored.get_viewport(request.chart_range)
    state = (view.scores_key, series.sequence, len(series.pending_incidents), series.is_up_to_date)
    action_count = series.workspace.series_actions.get_length(series.dataset_id)
    return {
        "undo": _PartBuilder(
            (state, action_count, author),
            lambda: UndoButtons(*describe_undo_targets(series, author)),
        ),
        "plot": _PartBuilder(
            (state, viewport, request.channel, request.focus_row),
            partial(chart.build_detail, view, viewport, request.channel, request.focus_row),
        ),
        "outline": _PartBuilder(view.scores_key, partial(chart.build_overview, view)),
        "summary": _PartBuilder(
            (state, request.thumbnail_limit, author),
            partial(panels.build_summary, view, request.thumbnail_limit, author),
        ),
        "panel": _PartBuilder(
            (state, request.tab, request.order, request.item_limit),
            partial(panels.build_panel, view, request),
        ),
    }
