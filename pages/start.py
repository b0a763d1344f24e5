"""The start page: the open work, an introduction, and the entry points of the demos."""

import streamlit as st

from ldaad_core.flows import demos
from ldaad_core.flows.review.run_records import CleaningOptions
from ldaad_core.ui import demo_guide, layout, open_work
from ldaad_core.ui.inbox.demo import open_live_demo
from ldaad_core.ui.services import get_job_queue, get_review_registry, get_workspace


def open_table_demo(demo: str) -> None:
    dataset = demos.load_demo(get_workspace(), demo)
    if get_workspace().runs.find_latest(dataset.id, "clean") is None:
        context = get_review_registry().open_context(dataset)
        get_job_queue().submit(context.add_cleaning_run(CleaningOptions(), 0, layout.get_author()))
    layout.switch_page("clean", dataset)


def render_story(image: str, image_text: str, title: str, description: str, subject: str) -> bool:
    """Returns whether the story's button was clicked."""
    with st.container(border=True, height="stretch"):
        st.image(layout.STATIC_DIRECTORY / image, width="stretch", alt=image_text)
        st.subheader(title)
        st.markdown(description)
        st.space("stretch")
        return st.button(f"Start with the {subject}", type="primary", width="stretch")


st.title("Correct what anomaly detection gets wrong")
st.markdown(
    "LDAAD finds the wrong labels in your training data and silences the false alarms on your "
    "sensors, while you make the decisions and real faults keep alarming."
)
# Always one container, so that the elements below keep their indices.
with st.container():
    demo_guide.render_reset_notice()
    pending_statuses = open_work.render_open_work()

with st.container(key="stories", horizontal=True):
    if render_story(
        "labels.svg",
        "Two groups of points, with strays circled",
        "Fix wrong labels",
        "Each of 3,000 days of microwave links has a label, and some labels are wrong. Find "
        "those, weigh the evidence, and decide with one key.",
        "microwave links",
    ):
        open_table_demo("links")
    if render_story(
        "events.svg",
        "Two readings with two faults, of which only one has a ticket",
        "Fix whole events",
        "Maintenance tickets label six chillers' readings, but some are missing, late or wrong. "
        "One decision corrects hours of readings.",
        "chiller tickets",
    ):
        open_table_demo("chillers")
    if render_story(
        "alarms.svg",
        "Tall silenced spikes, and one small alarm",
        "Silence false alarms",
        "A pump's harmless nightly flush drowns out a subtle real fault. Mark three flushes, and "
        "watch the rest go quiet while the fault stands out.",
        "pump sensor",
    ):
        layout.switch_page("alarms", demos.load_demo(get_workspace(), "sensor"))
    if render_story(
        "inbox.svg",
        "A list of two open alarms and a silenced one",
        "Watch a live feed",
        "A web shop's latencies arrive every second. Work through its alarms in the inbox, and "
        "silence a harmless spike before it comes again.",
        "live feed",
    ):
        open_live_demo()
st.caption("These four demos use simulated data. Their results are computed live.")

with st.container(horizontal=True):
    if st.button("Upload your own file", icon=":material/upload_file:"):
        st.switch_page("pages/data.py")
    attribution = "The Wisconsin breast cancer data by Wolberg, Street and Mangasarian, unchanged."
    if st.button("Try a real table", icon=":material/table:", help=attribution):
        open_table_demo("cancer")
    st.space("stretch")
    if st.button("Reset the demo", icon=":material/restart_alt:"):
        demo_guide.confirm_reset()

# Start the workers now, so that a demo's first run does not wait for their imports.
get_job_queue().warm_up("clean")
get_job_queue().warm_up("train")
open_work.render_pending_statuses(pending_statuses)
