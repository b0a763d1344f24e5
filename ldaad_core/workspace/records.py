"""The records of a workspace. Timestamps are ISO 8601 strings in UTC."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import uuid4

from ldaad_core.tables.options import READER_VERSION

DatasetKind = Literal["labels", "alarms"]
RunState = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
Verdict = Literal["accept", "reject", "relabel", "exclude", "unsure", "comment", "undo"]
MarkKind = Literal["false_alarm", "incident", "new_normal"]
MarkScope = Literal["auto", "once", "schedule", "always"]
# A stored JSON document. The workspace does not interpret it; the flow that reads it decodes it.
type JsonObject = dict[str, Any]
# A threshold, or the [start, end] pairs of ignored incidents.
SettingValue = float | list[list[int]] | None

UNFINISHED_STATES = ("queued", "running")


def get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def generate_id() -> str:
    return uuid4().hex


@dataclass(frozen=True)
class Dataset:
    """A table or series. `job` and `roles` are None until a user has confirmed them.

    `touched` is the time of the last write, and `demo` the name of the demo that created it.
    """

    id: str
    name: str
    job: DatasetKind | None
    roles: JsonObject | None
    demo: str | None
    created: str
    touched: str


@dataclass(frozen=True)
class Upload:
    """A file stored byte for byte, with its read `options`. `position` is 0 unless appended."""

    id: str
    dataset_id: str
    position: int
    filename: str
    options: JsonObject
    created: str
    reader_version: int = READER_VERSION

    @property
    def read_options(self) -> JsonObject:
        """The keyword arguments of `read_table` that give the stored rows."""
        return self.options | {"reader_version": self.reader_version}


@dataclass(frozen=True)
class Run:
    """One background computation. `options` are its input; `summary` is set when it is done."""

    id: int
    dataset_id: str
    kind: str
    series: str
    parent_id: int | None
    options: JsonObject
    seed: int
    author: str
    state: RunState
    progress: float
    message: str
    summary: JsonObject | None
    created: str

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED_STATES


@dataclass(frozen=True, slots=True)
class Decision:
    """One entry of a dataset's decision log: a reviewer's verdict on one row.

    Attributes
    ----------
    action : the idempotency key of the user action. The rows of a bulk decision share one.
    desk : the id of the browser tab that sent the decision.
    seen : the log length when the row was displayed. A decision supersedes only entries whose
        `sequence` is at most `seen`, and earlier entries of its own reviewer.
    undoes : for an undo, the `action` that it reverts; for a comment, the comment that it revises.
    """

    row: int
    verdict: Verdict
    action: str
    author: str
    label: str | None = None
    comment: str = ""
    confidence: float | None = None
    source: str = "queue"
    desk: str = ""
    seen: int = 0
    undoes: str | None = None
    created: str = field(default_factory=get_timestamp)
    sequence: int = 0


@dataclass(frozen=True)
class Mark:
    """One entry of a dataset's mark log. The last entry with an `id` is that mark's state.

    `start` and `end` are inclusive: nanoseconds since the epoch, or row numbers. `action` is the
    idempotency key of the user action. `scope` says which repeats a false alarm silences; it is
    "auto" for the other kinds.
    """

    series: str
    start: int
    end: int
    kind: MarkKind
    author: str
    note: str = ""
    scope: MarkScope = "auto"
    removed: bool = False
    id: str = field(default_factory=generate_id)
    action: str = field(default_factory=generate_id)
    created: str = field(default_factory=get_timestamp)
    sequence: int = 0


@dataclass(frozen=True)
class SeriesAction:
    """One operator action on a series. The `Mark` entries that it wrote have the same `action`.

    Attributes
    ----------
    type : the tag of a command in `flows.alarms.actions.commands`, or the type of a group action:
        "import", "copy", "plan" or "unplan".
    target : for an undo or a redo, the id of the action that it applies to.
    restored_run : for a restore, the version's run id.
    setting_key, setting_before, setting_after : the dataset setting that changed, if any.
    origin_before, origin_after : training run ids, if the action switched the trained model.
    inferred : True if a migration derived this record from the mark log.
    group_id : shared by the records of one action on several series, which is one undo step.
    """

    action: str
    series: str
    type: str
    author: str
    target: str | None = None
    restored_run: int | None = None
    setting_key: str | None = None
    setting_before: SettingValue = None
    setting_after: SettingValue = None
    origin_before: int | None = None
    origin_after: int | None = None
    inferred: bool = False
    group_id: str | None = None
    created: str = field(default_factory=get_timestamp)
    sequence: int = 0
