"""The Review page's current view and queue."""

import streamlit as st

from ldaad_core.flows.review.protocol import QueueName

VIEWS = ("Cards", "Table", "When to stop", "Team", "Export")
CARD_KINDS = {"events": "Event cards", "rows": "Row cards"}
CARD_KIND_URL_PARAMETER = "cards"
QUEUE_DESCRIPTIONS: dict[QueueName, str] = {
    "audit": "Random audit: these rows were drawn by chance, so most are probably right.",
    "spot_check": "A random sample of the proposals that you might accept all at once.",
    "second": "Second opinions: your colleagues' answers are hidden.",
}
QUEUE_URL_PARAMETER = "pile"  # As in links from release 0.1.0.


def get_current_queue() -> QueueName:
    value = st.query_params.get(QUEUE_URL_PARAMETER)
    return next((name for name in QUEUE_DESCRIPTIONS if name == value), "queue")


def open_queue(queue_name: QueueName) -> None:
    """Display the cards of `queue_name` on the next rerun."""
    st.query_params[QUEUE_URL_PARAMETER] = queue_name
    st.session_state["requested_view"] = "Cards"


def render_card_selector() -> bool:
    """Returns whether the queue has event cards. The URL has the choice, so a reload keeps it."""

    def store_kind() -> None:
        st.query_params[CARD_KIND_URL_PARAMETER] = st.session_state["card_kind"]

    groups_events = st.query_params.get(CARD_KIND_URL_PARAMETER) != "rows"
    st.session_state["card_kind"] = "events" if groups_events else "rows"
    st.segmented_control(
        "Kind of card",
        list(CARD_KINDS),
        format_func=CARD_KINDS.__getitem__,
        key="card_kind",
        on_change=store_kind,
        required=True,
        label_visibility="collapsed",
    )
    return groups_events


def render_view_selector() -> str:
    st.session_state.setdefault("view", VIEWS[0])
    if "requested_view" in st.session_state:
        st.session_state["view"] = st.session_state.pop("requested_view")
    view = st.segmented_control(
        "View", VIEWS, key="view", required=True, label_visibility="collapsed"
    )
    return view or VIEWS[0]
