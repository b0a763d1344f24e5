"""The step-by-step guide at the bottom of a demo dataset's pages, and the reset dialog."""

import streamlit as st

from ldaad_core.flows.demos import LoadedDemo, list_loaded_demos
from ldaad_core.flows.monitoring.demo import DEMO_FEED_ID
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import dataset_selection, layout, text
from ldaad_core.ui.services import get_live_demo, get_workspace
from ldaad_core.workspace.records import Dataset

INSTRUCTIONS_BY_DEMO = {
    "links": {
        "clean": "These 3,000 days of simulated microwave links have labels such as “rain fade”. "
        "LDAAD looks for the wrong ones.",
        "review": "Decide a few cards: **A** accepts the proposal, **K** keeps the given label.",
        "results": "The score card compares the outcome with the simulated truth.",
    },
    "chillers": {
        "clean": "Tickets label these simulated chillers' readings, such as “bearing wear”. "
        "LDAAD looks for missing, late and wrong tickets.",
        "review": "The first cards are whole events: **A** accepts the proposal, **K** keeps the "
        "given label. Drag an edge to move it.",
        "results": "The score card compares the outcome with the simulated truth.",
    },
    "sensor": {
        "alarms": "This simulated pump alarms at every nightly flush. Drag across one of the "
        "tall spikes and press **F** to call it a false alarm. Then do two more.",
        "results": "The score card compares the outcome with the simulated truth.",
    },
}
RESET_NOTICE_KEY = "reset_notice"
NEXT_BUTTON_LABELS = {"review": "Next: review", "results": "See the score card"}


def render_guide(dataset: Dataset, page: str) -> None:
    """Renders nothing unless `dataset` is a demo with an instruction for `page`."""
    instructions = INSTRUCTIONS_BY_DEMO.get(dataset.demo or "", {})
    if page not in instructions:
        return
    pages = list(instructions)
    step = pages.index(page) + 1
    with st.bottom, st.container(key="story", horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Step {step} of {len(pages)}.** {instructions[page]}", width="stretch")
        if step < len(pages):
            if st.button(
                NEXT_BUTTON_LABELS[pages[step]], icon=":material/arrow_forward:", type="tertiary"
            ):
                layout.switch_page(pages[step], dataset)
        elif st.button("Reset the demo", icon=":material/restart_alt:", type="tertiary"):
            confirm_reset(dataset.id)


@st.dialog("Reset the demo?")
def confirm_reset(dataset_id: str | None = None) -> None:
    """Delete the demo dataset `dataset_id` after confirmation. Without it, the user chooses one."""
    demos = [
        demo for demo in list_loaded_demos(get_workspace()) if dataset_id in (None, demo.dataset.id)
    ]
    if not demos:
        text.render_notice("There is nothing to reset: the demo starts from the beginning.")
        return
    st.markdown(
        "A reset deletes one demo with its results, and with everyone's decisions, comments and "
        "marks on it. **This cannot be undone.** The other demos and your own data stay."
    )
    for demo in demos:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(gap=None):
                st.text(demo.dataset.name)
                text.render_caption(_describe_work(demo))
            if st.button("Reset for good", key=f"reset_{demo.dataset.id}", type="primary"):
                if demo.dataset.id == DEMO_FEED_ID:
                    get_live_demo().stop()
                get_workspace().datasets.delete(demo.dataset.id)
                dataset_selection.forget_dataset(demo.dataset.id)
                st.session_state[RESET_NOTICE_KEY] = f"“{demo.dataset.name}” has been reset."
                st.switch_page("pages/start.py")
    if st.button("Cancel"):
        st.rerun()


def render_reset_notice() -> None:
    if message := st.session_state.pop(RESET_NOTICE_KEY, None):
        text.render_notice(message, "success")


def _describe_work(demo: LoadedDemo) -> str:
    counts = {
        "decision": demo.decision_count,
        "mark": demo.mark_count,
        "appended file": demo.appended_file_count,
    }
    parts = [format_count(count, noun) for noun, count in counts.items() if count]
    return ", ".join(parts) or "No decisions or marks"
