"""The Start page's list of open work, with a button that continues each item."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ldaad_core.errors import LdaadError
from ldaad_core.flows import open_work
from ldaad_core.flows.open_work import WorkCounts, WorkItem
from ldaad_core.tables.messages import format_count, format_names
from ldaad_core.ui import layout, text
from ldaad_core.ui.services import get_review_registry, get_workspace

MAX_VISIBLE_ITEMS = 5
# By dataset kind and stage: the status, the page that continues the work, and the button's label.
STEPS = {
    ("labels", "unstarted"): ("Not checked for wrong labels yet", "clean", "Check it"),
    ("labels", "running"): ("Looking for wrong labels", "clean", "Open"),
    ("labels", "stopped"): ("The search for wrong labels did not finish", "clean", "Open"),
    ("labels", "ready"): ("Counting the suspects…", "review", "Continue the review"),
    ("alarms", "unstarted"): ("Not scored yet", "alarms", "Score it"),
    ("alarms", "running"): ("Learning what is ordinary", "alarms", "Open"),
    ("alarms", "stopped"): ("The training did not finish", "alarms", "Open"),
    ("alarms", "ready"): ("Counting the alarms…", "alarms", "Open the alarms"),
}


@dataclass(frozen=True)
class PendingStatus:
    """A status that is slow to compute, and the `placeholder` that displays it."""

    placeholder: DeltaGenerator
    describe_status: Callable[[], str]


def render_open_work() -> list[PendingStatus]:
    """Render the list from the database alone. Pass the result to `render_pending_statuses`."""
    workspace, pending = get_workspace(), []
    items, has_feeds = open_work.list_open_work(workspace), bool(workspace.feeds.list_feeds())
    if not (items or has_feeds):
        return []
    st.subheader("Open work")
    with st.container(key="open_work", border=True, gap="xsmall"):
        if has_feeds:
            placeholder, is_clicked = _render_row("Inbox", "Counting the alarms…", "Open the inbox")
            if is_clicked:
                st.switch_page("pages/inbox.py")
            pending.append(PendingStatus(placeholder, _describe_inbox))
        hidden_count = len(items) - MAX_VISIBLE_ITEMS
        shows_all = hidden_count <= 1 or st.session_state.get("shows_all_work", False)
        for item in items if shows_all else items[:MAX_VISIBLE_ITEMS]:
            pending += _render_item(item)
        if not shows_all:
            st.button(
                f"Show {hidden_count:,} more",
                type="tertiary",
                on_click=partial(st.session_state.update, shows_all_work=True),
            )
    st.subheader("Try a demo")
    return pending


def render_pending_statuses(statuses: list[PendingStatus]) -> None:
    """Call this last: it may load datasets, while the rest of the page is usable."""
    for status in statuses:
        try:
            description = status.describe_status()
        except LdaadError as error:
            description = str(error)
        with status.placeholder:
            text.render_caption(description)


def _render_item(item: WorkItem) -> list[PendingStatus]:
    dataset = item.dataset
    status, page, label = STEPS[str(dataset.job), item.stage]
    status = _describe_counts(item.counts) if item.counts else status
    placeholder, is_clicked = _render_row(dataset.name, status, label, f"continue_{dataset.id}")
    if is_clicked:
        layout.switch_page(page, dataset)
    if item.stage != "ready" or item.counts:
        return []

    def describe_status() -> str:
        return _describe_counts(open_work.count_work(get_review_registry(), item))

    return [PendingStatus(placeholder, describe_status)]


def _render_row(
    name: str, status: str, label: str, key: str | None = None
) -> tuple[DeltaGenerator, bool]:
    """Return the placeholder of `status`, and whether the button was clicked."""
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        with st.container(gap=None):
            st.text(name)
            placeholder = st.empty()
        with placeholder:
            text.render_caption(status)
        return placeholder, st.button(label, key=key, icon=":material/arrow_forward:", width=200)


def _describe_counts(counts: WorkCounts) -> str:
    parts = []
    if counts.event_count:
        parts.append(format_count(counts.event_count, "suspect event"))
    if counts.row_count:
        parts.append(f"{format_count(counts.row_count, 'row')} left to review")
    if counts.conflict_count:
        parts.append(f"{format_count(counts.conflict_count, 'row')} in conflict")
    if counts.alarm_count:
        names = format_names(counts.series_names, 3)
        parts.append(f"{format_count(counts.alarm_count, 'open alarm')} in {names}")
    return " · ".join(parts) or "Nothing is left open"


def _describe_inbox() -> str:
    count = open_work.count_inbox_alarms(get_workspace())
    return format_count(count, "new alarm") if count else "No new alarms"
