"""The parts that all pages share: style, heading, dataset picker and author name."""

import getpass
from pathlib import Path
from typing import NoReturn

import streamlit as st

from ldaad_core.errors import LdaadError
from ldaad_core.server.auth import SIGN_OUT_PATH
from ldaad_core.server.cookies import get_browser_id
from ldaad_core.server.responses import ICON_PATH
from ldaad_core.ui import dataset_selection, text
from ldaad_core.ui.services import get_session_manager, get_workspace
from ldaad_core.workspace.records import Dataset, DatasetKind, generate_id
from ldaad_core.workspace.sessions import Account

STATIC_DIRECTORY = Path(__file__).parent / "static"
SYSTEM_USER_SETTING = ("workspace", "system_user_browser_id")
EMPTY_STATE_MESSAGES = {
    "labels": "There is no labelled table yet. Upload one, or load the demo.",
    "alarms": "There is no time series yet. Upload one, or load the demo.",
    None: "There is no data yet. Upload a file, or load the demo.",
}


def configure_page() -> None:
    icon = str(ICON_PATH)
    st.set_page_config(page_title="LDAAD", page_icon=icon, layout="wide")
    st.logo(icon)
    st.html(STATIC_DIRECTORY / "app.css")
    script = (STATIC_DIRECTORY / "name_input.js").read_text(encoding="utf-8")
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    if get_session_manager():
        _render_sign_out_link()


def render_error(error: Exception) -> bool:
    """Show a message instead of the traceback, which Streamlit logs."""
    generic_message = "Something went wrong. Your saved work is safe; reload the page to go on."
    text.render_notice(str(error) if isinstance(error, LdaadError) else generic_message, "error")
    return True


def get_author() -> str:
    """The `author` of this user's decisions and marks."""
    account = _get_account()
    if not account.id:
        return get_workspace().settings.get(_get_browser_scope(), "name") or _get_default_author()
    # Authors must be unique: the first account with a name gets it without a suffix.
    owner_id = get_workspace().settings.set_default("names", account.name, account.id)
    return (
        account.name
        if owner_id == account.id
        else f"{account.name} ({account.email or account.id})"
    )


def get_account_id() -> str:
    """The signed-in account's stable id. Empty without OIDC."""
    return _get_account().id


def get_current_browser_id() -> str:
    """The browser's random id. A browser that refuses cookies gets one per tab."""
    return get_browser_id(st.context) or st.session_state.setdefault("tab_id", generate_id())


def render_heading(title: str, datasets: list[Dataset]) -> Dataset | None:
    """The page's title beside a choice among `datasets`.

    Returns None if there are none, or if the requested one is unavailable, which it reports.
    """
    return _render_heading(title, datasets, None)


def render_plain_heading(title: str) -> None:
    """The heading of a page that shows no dataset."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(title)
        _render_author_input()


def render_dataset_heading(title: str, kind: DatasetKind | None) -> Dataset:
    """Render the heading and return the selected dataset of `kind`; stop the page if none."""
    candidates = [
        dataset for dataset in get_workspace().datasets.list_datasets(kind) if dataset.job
    ]
    dataset = _render_heading(title, candidates, kind)
    if not candidates:
        stop_page(EMPTY_STATE_MESSAGES[kind], data="Upload a file", start="Load the demo")
    if dataset is None:
        st.stop()
    return dataset


def stop_page(message: str, **labels_by_page: str) -> NoReturn:
    """Show `message` and a link to each page in `labels_by_page`, then stop the script."""
    text.render_notice(message)
    with st.container(horizontal=True):
        for page, label in labels_by_page.items():
            st.page_link(f"pages/{page}.py", label=label, icon=":material/arrow_forward:")
    st.stop()


def switch_page(page: str, dataset: Dataset) -> NoReturn:
    st.switch_page(f"pages/{page}.py", query_params={"dataset": dataset.id})


def _render_heading(
    title: str, candidates: list[Dataset], kind: DatasetKind | None
) -> Dataset | None:
    selection = dataset_selection.select_dataset(candidates, kind)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(title)
        if candidates:
            dataset_selection.render_picker(candidates, selection.dataset)
        _render_author_input()
    if selection.requested_id and selection.dataset is None:
        dataset_selection.render_unavailable_notice(selection.requested_id, bool(candidates))
    return selection.dataset


def _get_default_author() -> str:
    """A name that differs between browsers.

    Without sign-in, the first browser gets the system user's name, which the stored decisions of
    a single local user carry.
    """
    current_id = get_current_browser_id()
    is_local = get_session_manager() is None
    if (
        is_local
        and get_workspace().settings.set_default(*SYSTEM_USER_SETTING, current_id) == current_id
    ):
        return getpass.getuser()
    return f"reviewer {current_id[:6]}"


def _render_author_input() -> None:
    def save_author() -> None:
        get_workspace().settings.set(
            _get_browser_scope(), "name", st.session_state["author"].strip()
        )

    st.session_state["author"] = get_author()
    st.text_input(
        "Your name",
        key="author",
        on_change=save_author,
        disabled=bool(get_account_id()),
        max_chars=None if get_account_id() else 80,
        placeholder="Your name",
        label_visibility="collapsed",
        icon=":material/person:",
        width=190,
    )


def _get_browser_scope() -> str:
    return f"browser:{get_current_browser_id()}"


def _get_account() -> Account:
    sessions = get_session_manager()
    if sessions is None:
        return Account()
    session = sessions.get_session(st.context)
    if session is None:
        raise LdaadError("Your session has ended. Reload the page to sign in again.")
    return session.account


def _render_sign_out_link() -> None:
    """Rendered before the page's script runs, so that a page that fails has it too."""
    script = (STATIC_DIRECTORY / "session.js").read_text(encoding="utf-8")
    link = f'<a class="ldaad-sign-out" href="{SIGN_OUT_PATH}">Sign out</a>'
    st.html(f"{link}<script>{script}</script>", width="content", unsafe_allow_javascript=True)
