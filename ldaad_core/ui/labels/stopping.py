"""The "When to stop" view: queue statistics, a random audit, and bulk acceptance."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from ldaad_core.flows.review.bulk import prepare_bulk_decision
from ldaad_core.flows.review.protocol import QueueName
from ldaad_core.flows.review.run_records import SpotCheckOptions
from ldaad_core.flows.review.samples import ReviewSamples
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import text
from ldaad_core.ui.labels.navigation import open_queue
from ldaad_core.ui.labels.table import confirm_bulk_decision
from ldaad_core.ui.labels.undo import compute_client_id

# An audit is suggested below this hit rate, once it rests on enough decisions.
MIN_USEFUL_HIT_RATE = 0.1
MIN_HIT_RATE_DECISIONS = 20
DEFAULT_SPOT_CHECK_OPTIONS = SpotCheckOptions(min_confidence=0.9, includes_normal=False)


def render_stopping_view(session: ReviewSession, author: str) -> None:
    counts = session.count_progress()
    hits = counts.recent_hits
    hit_rate = sum(hits) / max(len(hits), 1)
    with st.container(horizontal=True):
        st.metric("Decided", f"{counts.decided:,}", border=True)
        st.metric("In the queue", f"{counts.pending:,}", border=True)
        st.metric(
            "Recent hit rate",
            f"{hit_rate:.0%}" if hits else "–",
            help="How many of the last 50 answers from the queue corrected a label.",
            border=True,
        )
    if hit_rate < MIN_USEFUL_HIT_RATE and len(hits) >= MIN_HIT_RATE_DECISIONS:
        text.render_notice(
            "The queue now finds few errors. Run an audit to see if you can stop.", "success"
        )
    audit_column, spot_check_column = st.columns(2, border=True)
    with audit_column:
        _render_audit(session.samples, author)
    with spot_check_column:
        _render_spot_check(session, author)


def _render_audit(samples: ReviewSamples, author: str) -> None:
    st.subheader("How many errors are really left?")
    st.markdown(
        "The model cannot count errors that look like the truth, so it gives no number. "
        "Deciding a few rows drawn at random measures it."
    )
    estimate = samples.evaluate_audit()
    if estimate and estimate.answered_count:
        remaining = estimate.remaining
        bulk_note = f" This assumes that {estimate.bulk_count:,} bulk decisions since are right."
        text.render_notice(
            f"About {remaining.count:,.0f} wrong labels are left: {remaining.low:,} to "
            f"{remaining.high:,}, with 95% confidence. {estimate.hit_count} of "
            f"{estimate.answered_count} random rows were wrong."
            f"{bulk_note if estimate.bulk_count else ''}",
            "success",
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        size = st.selectbox("Rows to check", [50, 100, 200, 400], key="audit_size", width=130)
        if st.button("Start an audit", type="primary"):
            _request_sample(samples, "audit", partial(samples.start_audit, size, author))
        _render_continue_button(samples, "audit")


def _render_spot_check(session: ReviewSession, author: str) -> None:
    samples = session.samples
    st.subheader("Accept the remaining relabels")
    previous = samples.find_spot_check_options() or DEFAULT_SPOT_CHECK_OPTIONS
    default_percent = round(100 * previous.min_confidence)
    options = SpotCheckOptions(
        st.slider("Above this confidence", 50, 99, default_percent, format="%d%%") / 100,
        st.checkbox("Also those that turn an anomaly into normal", previous.includes_normal),
    )
    rows, estimate = samples.find_confident_rows(options), samples.evaluate_spot_check(options)
    proposals_text = format_count(len(rows), "proposal")
    sample_text = ""
    if estimate and estimate.answered_count:
        sample_text = (
            f"{estimate.hit_count} of {estimate.answered_count} random proposals were right. "
        )
    if not len(rows):
        text.render_notice(f"{sample_text}No open proposal is that sure.")
    elif estimate and sample_text:
        remaining = estimate.remaining
        low, high = (min(bound / len(rows), 1) for bound in (remaining.low, remaining.high))
        text.render_notice(
            f"{sample_text}That supports a precision of {low:.0%} to {high:.0%} for the "
            f"remaining {proposals_text} (95% confidence).",
            "success",
        )
    else:
        text.render_notice(
            f"{proposals_text}, precision unknown. Check a random sample of them first."
        )
    with st.container(horizontal=True):
        if st.button("Check a sample", type="primary", disabled=not len(rows)):
            _request_sample(
                samples, "spot_check", partial(samples.start_spot_check, options, author)
            )
        _render_continue_button(samples, "spot_check")
        if st.button(f"Accept all {len(rows):,}…", disabled=not len(rows)):
            decision = prepare_bulk_decision(session, rows, "accept", author, compute_client_id())
            confirm_bulk_decision(session, decision)


def _request_sample(
    samples: ReviewSamples, kind: QueueName, draw_sample: Callable[[], None]
) -> None:
    """Draw a sample and open its cards. Replacing an earlier sample requires confirmation."""

    def open_new_sample() -> None:
        draw_sample()
        open_queue(kind)
        st.rerun()

    @st.dialog("Replace the audit?" if kind == "audit" else "Replace the sample?")
    def confirm_replacement(row_count: int) -> None:
        answered_count = row_count - len(samples.list_pending_rows(kind))
        text.render_notice(
            f"{answered_count:,} of its {format_count(row_count, 'row')} are answered. Those "
            "decisions are kept, but its estimate is discarded and new rows are drawn for everyone."
        )
        with st.container(horizontal=True):
            if st.button("Keep it", type="primary"):
                st.rerun()
            if st.button("Replace it"):
                open_new_sample()

    if previous := samples.find_latest(kind):
        confirm_replacement(len(previous.rows))
    else:
        open_new_sample()


def _render_continue_button(samples: ReviewSamples, kind: QueueName) -> None:
    if pending_count := len(samples.list_pending_rows(kind)):
        title = f"Continue ({pending_count} to go)"
        st.button(title, on_click=open_queue, args=(kind,), key=f"continue_{kind}")
