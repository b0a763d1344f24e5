"""Selects a page's dataset. An unavailable dataset is reported, never replaced by another."""

from dataclasses import dataclass

import streamlit as st

from ldaad_core.ui import text
from ldaad_core.ui.services import get_workspace
from ldaad_core.workspace.records import Dataset, DatasetKind

DATASET_KEY = "dataset"  # in both `st.query_params` and `st.session_state`
PICKER_KEY = "dataset_picker"
IDS_BY_KIND_KEY = "dataset_ids_by_kind"
# By `Dataset.job`: why a page cannot show the dataset, and the page that can, with its link label.
REDIRECTS = {
    None: ("has no confirmed columns yet", "data", "Confirm its columns"),
    "labels": ("is a labelled table, not a time series", "clean", "Open it on the Clean page"),
    "alarms": ("is a time series, not a labelled table", "alarms", "Open it on the Alarms page"),
}


@dataclass(frozen=True)
class Selection:
    """`dataset` is None if the page has no candidates, or `requested_id` is not one of them."""

    requested_id: str | None
    dataset: Dataset | None


def select_dataset(candidates: list[Dataset], kind: DatasetKind | None) -> Selection:
    """Resolve the URL's dataset, else this tab's last one, else the first of `candidates`."""
    requested_id = st.query_params.get(DATASET_KEY) or _get_remembered_id(kind)
    if requested_id is None and candidates:
        requested_id = candidates[0].id
    if requested_id is None:
        return Selection(None, None)
    # In the URL, so that a rerun, a reload or a shared link resolves to the same dataset.
    st.query_params[DATASET_KEY] = requested_id
    dataset = next((candidate for candidate in candidates if candidate.id == requested_id), None)
    if stored := dataset or _find_dataset(requested_id):
        st.session_state[DATASET_KEY] = stored.id
        st.session_state.setdefault(IDS_BY_KIND_KEY, {})[stored.job] = stored.id
    else:
        forget_dataset(requested_id)
    return Selection(requested_id, dataset)


def forget_dataset(dataset_id: str) -> None:
    """Stop navigation from returning to `dataset_id`, whose deletion the user knows of."""
    if st.session_state.get(DATASET_KEY) == dataset_id:
        del st.session_state[DATASET_KEY]
    ids_by_kind = st.session_state.get(IDS_BY_KIND_KEY, {})
    st.session_state[IDS_BY_KIND_KEY] = {
        kind: remembered_id
        for kind, remembered_id in ids_by_kind.items()
        if remembered_id != dataset_id
    }


def render_picker(candidates: list[Dataset], selected: Dataset | None) -> None:
    def update_url() -> None:
        if selected_id := st.session_state[PICKER_KEY]:
            st.query_params[DATASET_KEY] = selected_id

    labels = _get_unique_labels(candidates)
    st.session_state[PICKER_KEY] = selected and selected.id
    st.selectbox(
        "Dataset",
        labels,
        index=0 if selected else None,
        format_func=labels.__getitem__,
        key=PICKER_KEY,
        on_change=update_url,
        placeholder="Choose a dataset",
        label_visibility="collapsed",
        icon=":material/database:",
        width=340,
    )


def render_unavailable_notice(dataset_id: str, has_candidates: bool) -> None:
    """Explain why the page cannot show `dataset_id`, and link to the page that can."""
    hint = " To work on another dataset, choose it above." if has_candidates else ""
    dataset = _find_dataset(dataset_id)
    if dataset is None:
        text.render_notice(f"This dataset has been deleted, or the link is wrong.{hint}", "warning")
        return
    reason, page, label = REDIRECTS[dataset.job]
    text.render_notice(f"“{dataset.name}” {reason}.{hint}", "warning")
    st.page_link(
        f"pages/{page}.py",
        label=label,
        icon=":material/arrow_forward:",
        query_params={DATASET_KEY: dataset.id},
    )


def _get_remembered_id(kind: DatasetKind | None) -> str | None:
    """The tab's current dataset id, or its last one of `kind` if the current kind differs."""
    current_id: str | None = st.session_state.get(DATASET_KEY)
    ids_by_kind: dict[DatasetKind | None, str] = st.session_state.get(IDS_BY_KIND_KEY, {})
    if current_id is None:
        # The user deleted the current dataset, or has been told of its deletion.
        for dataset_id in ids_by_kind.values():
            if _find_dataset(dataset_id) is None:
                forget_dataset(dataset_id)
        return st.session_state.get(IDS_BY_KIND_KEY, {}).get(kind) if kind else None
    current = _find_dataset(current_id)
    has_other_kind = kind and current and current.job not in (kind, None)
    return ids_by_kind.get(kind) if has_other_kind else current_id


def _find_dataset(dataset_id: str) -> Dataset | None:
    datasets = get_workspace().datasets.list_datasets()
    return next((dataset for dataset in datasets if dataset.id == dataset_id), None)


def _get_unique_labels(datasets: list[Dataset]) -> dict[str, str]:
    """Labels by dataset id. Streamlit identifies an option by its label, so no two are equal."""
    labels: dict[str, str] = {}
    for position, dataset in enumerate(sorted(datasets, key=lambda dataset: dataset.created), 1):
        label = dataset.name
        while label in labels.values():
            label = f"{label} ({position})"
        labels[dataset.id] = label
    return labels
