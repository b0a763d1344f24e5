"""The download button of every exported table."""

import codecs
from collections.abc import Callable
from typing import Literal

import streamlit as st


def render_download_button(
    label: str,
    build_content: Callable[[], bytes],
    filename: str,
    button_type: Literal["primary", "secondary"] = "secondary",
) -> None:
    """`build_content` runs on a click, outside the script's thread."""
    st.download_button(
        label,
        lambda: add_byte_order_mark(build_content(), filename),
        filename,
        on_click="ignore",
        type=button_type,
        icon=":material/download:",
    )


def add_byte_order_mark(content: bytes, filename: str) -> bytes:
    """Mark non-ASCII CSV and TSV as UTF-8, or Excel would use the system's code page."""
    needs_mark = filename.endswith((".csv", ".tsv")) and not content.isascii()
    return codecs.BOM_UTF8 + content if needs_mark else content
