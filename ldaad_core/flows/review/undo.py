"""A reviewer's undo and redo stacks, derived from the decision log."""

from dataclasses import dataclass

from ldaad_core.errors import InputError
from ldaad_core.flows.review.decision_state import DecisionState, get_client_id
from ldaad_core.flows.review.events import get_origin
from ldaad_core.workspace.records import Decision


@dataclass(frozen=True)
class UndoStacks:
    """The first log entry of each action, with the top of each stack last.

    `undoable` holds decisions and comments. `redoable` holds the undo entries that reverted them.
    """

    undoable: list[Decision]
    redoable: list[Decision]


def is_owned_by(entry: Decision, author: str, client_id: str) -> bool:
    """Reviewers can share an `author`, so an entry's client id, if it has one, must match too."""
    return entry.author == author and get_client_id(entry) in ("", client_id)


def require_ownership(undo_entry: Decision, undone: list[Decision]) -> None:
    if undone and not is_owned_by(undone[0], undo_entry.author, get_client_id(undo_entry)):
        raise InputError("Only the reviewer who made a decision can undo it.")


def build_undo_stacks(
    state: DecisionState, author: str, client_id: str = "", source: str | None = None
) -> UndoStacks:
    """Replay the reviewer's actions, or only those from `source`.

    A redo is a copy of the reverted action whose `undoes` is the undo's action id.
    """
    undoable: dict[str | None, Decision] = {}
    redoable: dict[str | None, Decision] = {}
    for entries in state.entries_by_action.values():
        entry = entries[0]
        if entry.verdict == "undo":
            if undoable.pop(entry.undoes, None):
                redoable[entry.action] = entry
        elif is_owned_by(entry, author, client_id) and source in (None, get_origin(entry)):
            undoable[entry.action] = entry
            if not redoable.pop(entry.undoes, None):
                redoable.clear()
    return UndoStacks(list(undoable.values()), list(redoable.values()))
