"""The Inbox page: the new and open alarms of all live series, and those that were silenced."""

import streamlit as st

from ldaad_core.ui import layout, text
from ldaad_core.ui.inbox.component import render_inbox
from ldaad_core.ui.inbox.demo import open_live_demo, render_live_guide
from ldaad_core.ui.services import get_workspace

EXAMPLE_CONFIG = """\
[[feed]]
name = "api"
prometheus = "http://127.0.0.1:9090"
query = "rate(http_requests_total[2m])"
"""


def render_empty_state() -> None:
    if "event" in st.query_params:
        text.render_notice("The linked alarm is not in this app's workspace.", "warning")
    text.render_notice("No live feed is watched yet. Alarms from your feeds will arrive here.")
    if st.button("Start a simulated feed", type="primary", icon=":material/play_arrow:"):
        open_live_demo()
    st.markdown("To watch your own metrics, save a file like this as `watch.toml`:")
    st.code(EXAMPLE_CONFIG, "toml")
    st.markdown("Then start the app with `ldaad app --watch watch.toml`.")


layout.render_plain_heading("Inbox")
if get_workspace().feeds.list_feeds():
    render_inbox()
    render_live_guide()
else:
    render_empty_state()
