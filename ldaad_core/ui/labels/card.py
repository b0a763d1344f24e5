"""Mounts the review card, and passes its requests to `sync_card`."""

import streamlit as st

from ldaad_core.errors import InputError
from ldaad_core.flows.review.card_sync import CardClient, sync_card
from ldaad_core.flows.review.protocol import CardRequest, QueueName
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.flows.serialization import decode_record, encode_record
from ldaad_core.reports import colours
from ldaad_core.ui import layout
from ldaad_core.ui.frontend.components import create_review_card
from ldaad_core.ui.labels.undo import compute_client_id
from ldaad_core.ui.services import get_review_registry

COMPONENT_KEY = "review_card"
SCOPE_STATE_KEY = "review_scope"
REFRESH_SECONDS = 5
COLOURS = {
    name: getattr(colours, name.upper())
    for name in ("given", "proposed", "confirmed", "drop", "muted")
}


# The timer renews the leases and detects a new run. It also makes Streamlit's frontend request a
# full run after a reconnect; without one, a restarted server drops every fragment rerun as unknown.
@st.fragment(run_every=REFRESH_SECONDS)
def render_review_card(
    session: ReviewSession,
    queue_name: QueueName,
    is_visible: bool,
    author: str,
    groups_events: bool,
) -> None:
    """Mounted in every view of the page, even if hidden, so that the outbox is still sent."""
    client = CardClient(
        author=author,
        account_id=layout.get_account_id(),
        browser_id=layout.get_current_browser_id(),
        client_id=compute_client_id(),
        queue_name=queue_name,
        is_visible=is_visible,
        groups_events=groups_events,
        previous_scope_key=st.session_state.get(SCOPE_STATE_KEY),
    )
    view = sync_card(get_review_registry(), session, client, _read_request())
    if view is None:
        st.rerun()
    st.session_state[SCOPE_STATE_KEY] = view.scope_key
    data = encode_record(view) | {"colours": COLOURS}
    create_review_card()(key=COMPONENT_KEY, data=data, on_sync_change=lambda: None)


def _read_request() -> CardRequest:
    """An invalid message is ignored. Its commands stay in the outbox and are sent again."""
    try:
        return decode_record(st.session_state.get(COMPONENT_KEY, {}).get("sync") or {}, CardRequest)
    except InputError:
        return CardRequest()
