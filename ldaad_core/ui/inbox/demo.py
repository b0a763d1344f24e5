"""The guide of the live demo, at the bottom of the Inbox page."""

import streamlit as st

from ldaad_core.flows.monitoring.demo import DEMO_FEED_ID
from ldaad_core.ui import demo_guide
from ldaad_core.ui.services import get_live_demo, get_workspace

INSTRUCTION = (
    "**Simulated feed.** Call the slowdown real (**I**), and the spikes of `search` false (**F**). "
    "Their repeats then go to Silenced."
)


def open_live_demo() -> None:
    get_live_demo().start()
    st.switch_page("pages/inbox.py")


def render_live_guide() -> None:
    """Renders nothing unless the demo's feed exists."""
    if get_workspace().feeds.find(DEMO_FEED_ID) is None:
        return
    is_running = get_live_demo().is_running
    with st.bottom, st.container(key="story", horizontal=True, vertical_alignment="center"):
        st.markdown(INSTRUCTION if is_running else "The simulated feed is paused.", width="stretch")
        if not is_running:
            st.button(
                "Resume",
                icon=":material/play_arrow:",
                type="tertiary",
                on_click=get_live_demo().start,
            )
        if st.button("Reset the demo", icon=":material/restart_alt:", type="tertiary"):
            demo_guide.confirm_reset(DEMO_FEED_ID)
    _rerun_on_pause(is_running)


@st.fragment(run_every="30s")
def _rerun_on_pause(was_running: bool) -> None:
    if get_live_demo().is_running != was_running:
        st.rerun()
