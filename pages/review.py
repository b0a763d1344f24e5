"""Accept or reject the proposed labels, see when to stop, and export."""

import streamlit as st

from ldaad_core.ui import demo_guide, layout
from ldaad_core.ui.labels import navigation
from ldaad_core.ui.labels.card import render_review_card
from ldaad_core.ui.labels.cleaning import warn_of_changed_features
from ldaad_core.ui.labels.export import render_export_view
from ldaad_core.ui.labels.stopping import render_stopping_view
from ldaad_core.ui.labels.table import render_table_view
from ldaad_core.ui.labels.team import render_team_view
from ldaad_core.ui.labels.undo import render_undo_buttons
from ldaad_core.ui.runs import stop_while_running
from ldaad_core.ui.services import get_review_registry, get_workspace

record = layout.render_dataset_heading("Review", "labels")
demo_guide.render_guide(record, "review")
session = get_review_registry().open_session(record)
if session is None:
    stop_while_running(get_workspace().runs.find_latest(record.id, "clean"))
    layout.stop_page("Nothing has been proposed for this table yet.", clean="Find wrong labels")
author, queue_name = layout.get_author(), navigation.get_current_queue()

with st.container(horizontal=True, vertical_alignment="center"):
    view, groups_events = navigation.render_view_selector(), False
    if view == "Cards" and queue_name != "queue":
        st.markdown(navigation.QUEUE_DESCRIPTIONS[queue_name], width="stretch")
        st.button("Return to the queue", on_click=navigation.open_queue, args=("queue",))
    elif view != "Cards":
        with st.container(horizontal=True, horizontal_alignment="right"):
            render_undo_buttons(session, author)
    elif session.events:
        st.space("stretch")
        groups_events = navigation.render_card_selector()

render_review_card(session, queue_name, view == "Cards", author, groups_events)
warn_of_changed_features(session.dataset, session.result)
if view == "Table":
    render_table_view(session, author)
elif view == "When to stop":
    render_stopping_view(session, author)
elif view == "Team":
    render_team_view(session, author)
elif view == "Export":
    render_export_view(session, record.name)
