"""The app's entry point: navigation and routes. Start it with `ldaad app`."""

import streamlit as st

from ldaad_core.ui import layout, services


def main() -> None:
    layout.configure_page()
    pages = [
        st.Page("pages/start.py", title="Start", icon=":material/home:", default=True),
        st.Page("pages/data.py", title="Data", icon=":material/upload_file:"),
        st.Page("pages/clean.py", title="Clean", icon=":material/search:"),
        st.Page("pages/review.py", title="Review", icon=":material/fact_check:"),
        st.Page("pages/alarms.py", title="Alarms", icon=":material/monitor_heart:"),
        st.Page("pages/inbox.py", title="Inbox", icon=":material/inbox:"),
        st.Page("pages/results.py", title="Results", icon=":material/summarize:"),
    ]
    st.navigation(pages, position="top").run()


services.start_services()
# Given a callable, Streamlit runs no page without passing through `main`.
app = st.App(
    main,
    lifespan=services.lifespan,
    routes=services.build_routes(),
    middleware=services.build_app_middleware(),
    on_script_error=layout.render_error,
)
