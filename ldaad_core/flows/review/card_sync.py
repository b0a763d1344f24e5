"""Handles one request of the review card: stores its commands and builds the next view."""

from dataclasses import dataclass
from typing import Any

from ldaad_core.errors import InputError, StorageError
from ldaad_core.flows.review.class_names import assign_label_keys
from ldaad_core.flows.review.events import EventDecision
from ldaad_core.flows.review.protocol import CardRequest, CardView, DecisionCommand, QueueName
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.review.row_ranges import decode_rows
from ldaad_core.flows.review.session import ReviewCounts, ReviewSession
from ldaad_core.flows.serialization import decode_record
from ldaad_core.workspace.records import Decision

EMPTY_QUEUE_MESSAGES = {
    "queue": "The queue is empty. Export the table, or run an audit under “When to stop”.",
    "audit": "The audit is complete. Its result is under “When to stop”.",
    "spot_check": "The sample is checked. Its result is under “When to stop”.",
    "second": "No decision of your colleagues is waiting for a second opinion.",
}
NO_SAMPLE_MESSAGE = "This run has no sample yet. Draw one under “When to stop”."


@dataclass(frozen=True)
class CardClient:
    """Who displays the card, and how.

    Attributes
    ----------
    account_id : empty without sign-in; a command then keeps the author that it was made under.
    client_id : identifies the owner of an undo stack, together with `author`.
    previous_scope_key : the `scope_key` of the last view that this page received.
    groups_events : whether the main queue has event cards instead of their rows' cards.
    """

    author: str
    account_id: str
    browser_id: str
    client_id: str
    queue_name: QueueName
    is_visible: bool
    previous_scope_key: str | None = None
    groups_events: bool = False


def sync_card(
    registry: ReviewRegistry, session: ReviewSession, client: CardClient, request: CardRequest
) -> CardView | None:
    """Return the response to `request`, or None if the page around the card must be redrawn."""
    view = _create_empty_view(session, client)
    if request.outbox_name != view.outbox_name:
        request = CardRequest()  # It is about the dataset that was open before.
    view.sequence = request.sequence
    try:
        if _is_outdated(registry, session):
            return None
        log_length = len(session.state.entries)
        _store_commands(session, client, request.commands, view)
        if client.is_visible:
            _add_cards(session, client, request, view)
        elif view.acknowledged_actions and len(session.state.entries) > log_length:
            return None  # The open view and its Undo button predate these commands.
    except InputError as error:
        view.error_message, view.is_closed = str(error), True
    except StorageError as error:
        view.error_message, view.empty_message = str(error), "Waiting for the server"
    return view


def _create_empty_view(session: ReviewSession, client: CardClient) -> CardView:
    dataset = session.dataset
    visible_queue = (client.queue_name, client.groups_events) if client.is_visible else None
    return CardView(
        outbox_name=f"{dataset.id}:{client.account_id}",
        scope_key=repr((dataset.id, dataset.reading_key, visible_queue, client.author)),
        reading_key=dataset.reading_key,
        author=client.author,
        client_id=client.client_id,
        queue_name=client.queue_name,
        is_visible=client.is_visible,
        classes=dataset.classes,
        label_keys=assign_label_keys(dataset.classes),
        sequence=None,
    )


def _is_outdated(registry: ReviewRegistry, session: ReviewSession) -> bool:
    """Whether the dataset has another run, roles or files than `session`. Refreshes its state."""
    context = registry.open_context(session.context.load_record())
    result = context.find_latest_result()
    is_same_run = result is not None and result.run.id == session.result.run.id
    return not (
        is_same_run
        and context.dataset.roles == session.dataset.roles
        and context.dataset.modified == session.dataset.modified
    )


def _store_commands(
    session: ReviewSession, client: CardClient, commands: list[Any], view: CardView
) -> None:
    """A command is acknowledged once it is stored, or once it is known to be invalid."""
    actions = [command.get("action") if isinstance(command, dict) else None for command in commands]
    decisions: list[Decision | EventDecision] = []
    errors: list[tuple[object, InputError]] = []
    for action, command in zip(actions, commands, strict=True):
        try:
            decisions.append(_decode_decision(command, session, client))
        except InputError as error:
            errors.append((action, error))
    session.record_decisions(
        decisions, on_invalid=lambda decision, error: errors.append((decision.action, error))
    )
    view.acknowledged_actions = list(actions)
    view.refused_actions = [action for action, _ in errors]
    view.error_message = f"A decision was not saved. {errors[-1][1]}" if errors else ""


def _decode_decision(
    value: object, session: ReviewSession, client: CardClient
) -> Decision | EventDecision:
    command = decode_record(value, DecisionCommand)
    if command.reading_key != session.dataset.reading_key:
        raise InputError("The file has been read another way since, so its rows moved.")
    decision = command.to_decision(client.author if client.account_id else command.author)
    if command.row_ranges is None:
        return decision
    return EventDecision(decision, decode_rows(command.row_ranges, session.dataset.row_count))


def _add_cards(
    session: ReviewSession, client: CardClient, request: CardRequest, view: CardView
) -> None:
    author, queue_name = client.author, client.queue_name
    # The lease belongs to the browser, so that a change of name keeps the cards.
    view.cards, pending_count = session.lease_cards(
        client.browser_id, author, queue_name, client.groups_events
    )
    counts = session.count_progress()
    view.statistics = _format_statistics(counts, queue_name, pending_count)
    if client.groups_events and (event_count := session.events.count_pending_events()):
        view.statistics.insert(2, (f"{event_count:,}", "event" if event_count == 1 else "events"))
    view.progress = counts.decided / max(counts.decided + counts.pending, 1)
    view.empty_message = _get_empty_message(session, queue_name, pending_count)
    if request.cells_row is not None and 0 <= request.cells_row < session.dataset.row_count:
        view.cells = session.card_builder.build_cells(request.cells_row)
    if not request.resumed_scope == client.previous_scope_key == view.scope_key:
        view.history = session.build_history(author, queue_name, client.client_id)


def _get_empty_message(session: ReviewSession, queue_name: QueueName, pending_count: int) -> str:
    if pending_count:
        return "Your colleagues are on the last rows."
    if queue_name in ("audit", "spot_check") and not session.samples.find_latest(queue_name):
        return NO_SAMPLE_MESSAGE
    return EMPTY_QUEUE_MESSAGES[queue_name]


def _format_statistics(
    counts: ReviewCounts, queue_name: QueueName, pending_count: int
) -> list[tuple[str, str]]:
    is_main_queue, hits = queue_name == "queue", counts.recent_hits
    statistics = [
        (f"{counts.decided:,}", "decided"),
        (f"{counts.corrected:,}", "corrected"),
        (f"{pending_count:,}", "in the queue" if is_main_queue else "to go"),
    ]
    if is_main_queue and hits:
        statistics.append((f"{sum(hits)} of the last {len(hits)}", "were wrong"))
    if counts.conflicts:
        statistics.append((f"{counts.conflicts:,}", "in conflict"))
    return statistics
