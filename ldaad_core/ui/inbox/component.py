"""Mounts the Inbox component, and responds to its requests, each of which is self-contained."""

import hashlib
import time

import msgspec
import numpy as np
import streamlit as st

from ldaad_core.errors import InputError, LdaadError
from ldaad_core.flows.monitoring.inbox.commands import decode_command
from ldaad_core.flows.monitoring.inbox.execution import execute_command
from ldaad_core.flows.monitoring.inbox.listing import Inbox, read_inbox
from ldaad_core.flows.monitoring.inbox.visits import Visit, read_last_visit, record_visit
from ldaad_core.ui import layout
from ldaad_core.ui.frontend.components import create_inbox
from ldaad_core.ui.inbox.chart import build_chart
from ldaad_core.ui.inbox.items import build_item, build_thumbnail
from ldaad_core.ui.inbox.listings import build_listing, build_summary
from ldaad_core.ui.inbox.meanings import LiveMeaningBuilder
from ldaad_core.ui.inbox.protocol import MarkMeaning, Part, Request, Response
from ldaad_core.ui.services import get_workspace
from ldaad_core.workspace.live_records import LiveSeries

COMPONENT_KEY = "inbox"
MAX_THUMBNAILS_PER_RESPONSE = 24


# `run_every` is required for a reconnect; see `render_alarm_component`.
@st.fragment(run_every="10min")
def render_inbox() -> None:
    document = st.session_state.get(COMPONENT_KEY, {}).get("request") or {}
    request = msgspec.convert(document, Request, strict=False)
    response = Response(
        number=request.number,
        account_id=layout.get_account_id(),
        linked_event_id=st.query_params.get("event"),
    )
    try:
        acknowledgements = _execute_commands(request)
        if request.number:
            _fill_response(request, response)
        response.acknowledgements = acknowledgements  # only with the lists that they change
    except LdaadError as error:
        response.error = str(error)
    create_inbox()(
        key=COMPONENT_KEY,
        data=msgspec.to_builtins(response, enc_hook=np.generic.item),
        on_request_change=lambda: None,
    )


def _execute_commands(request: Request) -> dict[str, str]:
    acknowledgements, author = {}, layout.get_author() if request.commands else ""
    for entry in request.commands:
        action_id = str(entry.get("action"))
        try:
            execute_command(get_workspace(), decode_command(entry), author, time.time_ns())
            acknowledgements[action_id] = ""
        except InputError as error:
            acknowledgements[action_id] = str(error)
    return acknowledgements


def _fill_response(request: Request, response: Response) -> None:
    workspace, user_id = get_workspace(), response.account_id or layout.get_current_browser_id()
    if request.visit is None:
        last_visit = read_last_visit(workspace, user_id)
    else:
        last_visit = msgspec.json.decode(request.visit, type=Visit)
    inbox = read_inbox(workspace, last_visit, time.time_ns())
    if request.tab == "silenced" and request.is_visible and request.visit is not None:
        record_visit(workspace, user_id, inbox.feeds.values(), inbox.now)
    response.visit = msgspec.json.encode(last_visit).decode()
    response.summary = build_summary(inbox)
    listing = build_listing(inbox, request, last_visit)
    if (stamp := _compute_stamp(listing)) != request.stamps.get("listing"):
        response.parts["listing"] = Part(stamp, listing)
    for event_id in request.thumbnail_ids[:MAX_THUMBNAILS_PER_RESPONSE]:
        event = workspace.events.find(event_id)
        if event and (series := _find_series(inbox, event.series_id)):
            response.thumbnails[event_id] = build_thumbnail(workspace, event, series)
    event_id = request.event_id or ""  # It can come from a mistyped link.
    event = workspace.events.find(event_id) if event_id.isalnum() else None
    if event and (feed := inbox.feeds.get(event.feed_id)):
        response.event = build_item(event, feed, _find_series(inbox, event.series_id), inbox.marks)
    _add_chart(inbox, request, response)
    response.latest_marks = _explain_action(inbox, request.last_action)


def _add_chart(inbox: Inbox, request: Request, response: Response) -> None:
    if request.chart is None or not (series := _find_series(inbox, request.chart.series_id)):
        return
    marks = {mark.id: mark for mark in inbox.marks.values() if mark.series == series.id}
    stamp = _compute_stamp([request.chart, series.revision, marks])
    if request.commands or stamp != request.stamps.get("chart"):
        chart = build_chart(
            get_workspace(), inbox.feeds[series.feed_id], series, request.chart, marks
        )
        response.parts["chart"] = Part(stamp, chart)


def _explain_action(inbox: Inbox, action_id: str | None) -> MarkMeaning | None:
    """None unless the action's marks are on one series."""
    marks = [mark for mark in inbox.marks.values() if mark.action == action_id]
    series_ids = {mark.series for mark in marks}
    if len(series_ids) != 1 or not (series := _find_series(inbox, series_ids.pop())):
        return None
    workspace, feed = get_workspace(), inbox.feeds[series.feed_id]
    events = workspace.events.list_events(series_id=series.id)
    return LiveMeaningBuilder(workspace, feed, series, events, inbox.marks).build_meaning(marks)


def _find_series(inbox: Inbox, series_id: str | None) -> LiveSeries | None:
    if series_id is None:
        return None
    series = inbox.series.get(series_id)
    series = series or get_workspace().feeds.find_series([series_id]).get(series_id)
    return series if series and series.feed_id in inbox.feeds else None


def _compute_stamp(content: object) -> str:
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:16]
