"""Renders text that may contain user input, which Streamlit's elements would parse as Markdown."""

from collections.abc import Iterable
from html import escape
from typing import Literal

import streamlit as st

Severity = Literal["info", "success", "warning", "error"]


def render_notice(text: str, severity: Severity = "info") -> None:
    role = "alert" if severity == "error" else "status"
    st.html(f'<div class="ldaad-notice {severity}" role="{role}">{escape(text)}</div>')


def render_notices(texts: Iterable[str], severity: Severity = "info") -> None:
    if joined := "\n".join(texts):
        render_notice(joined, severity)


def render_caption(text: str) -> None:
    st.html(f'<div class="ldaad-caption">{escape(text)}</div>')
