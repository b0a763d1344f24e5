"""Registers the browser components with Streamlit."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

from ldaad_core.reports import colours
from ldaad_core.ui.frontend.modules import FRONTEND_DIRECTORY, get_module_urls

ALARM_COLOUR_NAMES = ("value", "score", "alarm", "incident", "false_alarm", "muted", "high_risk")


def create_review_card() -> Callable[..., Any]:
    """Register the review card, and return the function that mounts it."""
    return st.components.v2.component(
        "ldaad_review_card",
        html=_read_asset("review/card.html"),
        css=_read_asset("review/card.css"),
        js=_build_loader("review", "card.js"),
    )


def create_alarm_panel() -> Callable[..., Any]:
    """Register the alarm panel, and return the function that mounts it."""
    return st.components.v2.component(
        "ldaad_alarm_panel",
        isolate_styles=False,
        css=_build_alarm_css(),
        js=_build_loader("alarms", "panel.js"),
    )


def create_inbox() -> Callable[..., Any]:
    """Register the inbox, and return the function that mounts it."""
    return st.components.v2.component(
        "ldaad_inbox",
        isolate_styles=False,
        css=_build_alarm_css() + _read_asset("inbox/inbox.css"),
        js=_build_loader("inbox", "panel.js"),
    )


def _build_alarm_css() -> str:
    palette = "".join(f"--{name}:{getattr(colours, name.upper())};" for name in ALARM_COLOUR_NAMES)
    return f".desk{{{palette}}}\n" + _read_asset("alarms/panel.css")


def _build_loader(directory: str, entry_name: str) -> str:
    """Build an inline module that re-exports the default export of `directory/entry_name`."""
    urls = get_module_urls()
    preload_urls = [url for path, url in urls.items() if path.startswith((directory, "shared"))]
    arguments = f"{json.dumps(urls[f'{directory}/{entry_name}'])}, {json.dumps(preload_urls)}"
    return f"{_read_asset('loader.js')}\nexport default await importComponent({arguments});\n"


@cache
def _read_asset(relative_path: str) -> str:
    return (FRONTEND_DIRECTORY / relative_path).read_text(encoding="utf-8")
