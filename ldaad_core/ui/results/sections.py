"""Renders a result section on the page."""

import pandas as pd
import streamlit as st

from ldaad_core.reports.sections import Section
from ldaad_core.ui import text
from ldaad_core.ui.count_table import render_count_table


def render_summary(section: Section) -> None:
    if section.summary:
        with st.container(key="summary"):
            text.render_notice(section.summary.text, section.summary.severity)


def render_section(section: Section) -> None:
    st.subheader(section.title)
    if section.warning:
        text.render_notice(section.warning, "warning")
    if section.metrics:
        with st.container(horizontal=True):
            for name, value in section.metrics.items():
                st.metric(name, value, border=True)
    for index, content in enumerate(section.contents):
        if index % 2 == 0:
            columns = st.columns(min(2, len(section.contents) - index), gap="medium")
        if isinstance(content, pd.DataFrame):
            with columns[index % 2]:
                render_count_table(content)
        else:
            key = f"{section.title} {index}"
            columns[index % 2].plotly_chart(content, config={"displayModeBar": False}, key=key)
    if section.caption:
        text.render_caption(section.caption)
