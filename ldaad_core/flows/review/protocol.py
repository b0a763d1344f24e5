"""The messages between the review card and the server. The browser uses the encoded names."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from ldaad_core.flows.review.row_ranges import RowRange
from ldaad_core.workspace.records import Decision, Verdict

type QueueName = Literal["queue", "audit", "spot_check", "second"]
# The values that every supported database can store and index.
type Identifier = Annotated[str, Meta(max_length=200, pattern=r"^[ -~]*$")]
type LogLength = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class DecisionCommand(Struct, frozen=True):
    """One outbox entry, as browsers have stored it since 0.1.0. See `Decision` for the fields.

    An event card's command lists all its rows in `row_ranges`.
    """

    row: int
    verdict: Verdict
    action: Identifier
    author: str
    reading_key: str = field(name="reading")
    label: str | None = None
    comment: str = ""
    confidence: float | None = None
    source: QueueName = "queue"
    tab_id: Identifier = field(default="", name="desk")
    seen: LogLength = 0
    undoes: Identifier | None = None
    row_ranges: list[RowRange] | None = field(default=None, name="rows")

    def to_decision(self, author: str) -> Decision:
        return Decision(
            self.row,
            self.verdict,
            self.action,
            author,
            label=self.label,
            comment=self.comment,
            confidence=self.confidence,
            source=self.source,
            desk=self.tab_id,
            seen=self.seen,
            undoes=self.undoes,
        )


class CardRequest(Struct, frozen=True):
    """The browser's latest message.

    Attributes
    ----------
    outbox_name : identifies the dataset and account that the message is about.
    commands : `DecisionCommand`s as JSON. Each is validated alone, so that it fails alone.
    cells_row : the row whose cells are requested.
    resumed_scope : the `scope_key` for which the browser has the undo history.
    sequence : the message's number, which the response repeats.
    """

    outbox_name: str = field(default="", name="outbox")
    commands: list[Any] = field(default_factory=list, name="presses")
    cells_row: int | None = field(default=None, name="cells")
    resumed_scope: str | None = field(default=None, name="resumed")
    sequence: int | None = field(default=None, name="beat")


class FeatureView(Struct, frozen=True):
    """A discriminative feature. `side` and both lists index `Card.class_pair`."""

    name: str
    value: str
    bin: int
    side: int
    shares: list[list[float]]
    typical_values: list[str] = field(name="usual")


class NeighbourView(Struct, frozen=True):
    """A nearest trusted row, with its `values` in `Card.columns`."""

    side: int
    file_row: int = field(name="line")
    values: list[str]


class TimelineView(Struct, frozen=True):
    """One feature on adjacent rows in time. The card's row is at `row_index`."""

    name: str
    values: list[float | None]
    sides: list[int | None]
    row_index: int = field(name="at")
    time_range: tuple[str, str] = field(name="span")


class BandView(Struct, frozen=True):
    """The buckets [start, end), which have one label. `side` indexes `Card.class_pair`."""

    start: int
    end: int
    text: str
    side: int | None


class ChannelView(Struct, frozen=True, rename="camel"):
    """One feature's value in each bucket, from 0 to 100 over `value_range`; None for a gap."""

    name: str
    lows: list[int | None]
    means: list[int | None]
    highs: list[int | None]
    value_range: tuple[str, str]


class PlotView(Struct, frozen=True):
    """Consecutive rows of one device. Bucket i has those from `edges[i]` to `edges[i + 1]`."""

    edges: list[int]
    bands: list[BandView]
    channels: list[ChannelView]


class ExampleView(Struct, frozen=True):
    """A confirmed period of the proposed class, in the buckets [start, end) of `plot`."""

    plot: PlotView
    start: int
    end: int
    title: str
    caption: str


class EventView(Struct, frozen=True, rename="camel"):
    """An event in the buckets [start, end) of `plot`.

    Attributes
    ----------
    row_ranges : for each bucket, the rows that a decision which includes the bucket applies to.
    first_times, last_times : for each bucket, the time cells of its first and its last row.
    decided_bands : the final labels of the rows that other decisions cover.
    """

    plot: PlotView
    start: int
    end: int
    row_ranges: list[list[RowRange]]
    first_times: list[str]
    last_times: list[str]
    decided_bands: list[BandView]
    example: ExampleView | None = None


class CommentView(Struct, frozen=True):
    """One revision of the comment `comment_id`. The last revision is displayed."""

    action: str
    comment_id: str = field(name="commentId")
    author: str
    comment: str


class Card(Struct, frozen=True, rename="camel"):
    """The evidence on one row or, if `event` is set, on an event that includes `row`.

    `class_pair` is `alternative` and the class it is compared with, and `short_names` abbreviates
    them. `identifiers` has (column name, cell) pairs. The fields from `confidence` on depend on
    the decision state. A command made on the card repeats its `confidence`, `seen` and `tab_id`.
    """

    row: int
    file_row: int
    caption: str = field(name="about")
    given: str | None
    alternative: str = field(name="offer")
    class_pair: list[str] = field(name="sides")
    short_names: list[str]
    identifiers: list[tuple[str, str]]
    reason: str
    features: list[FeatureView] = field(default_factory=list, name="clues")
    columns: list[str] = []
    values: list[str] = []
    neighbours: list[NeighbourView] = field(default_factory=list, name="nearest")
    timeline: TimelineView | None = None
    event: EventView | None = None
    confidence: float = 0.0
    headline: str = ""
    alternative_title: str = field(default="", name="offerTitle")
    seen: int = 0
    comments: list[CommentView] = []
    tab_id: str = field(default="", name="desk")


class HistoryStep(Struct, frozen=True, rename="camel", omit_defaults=True):
    """A stored entry with its card. `undo_action` is the id of the undo that reverted it."""

    card: Card
    entry: Decision = field(name="press")
    undo_action: str | None = None
    comment_id: str | None = None


class UndoHistory(Struct, frozen=True):
    """The top of each stack is last."""

    undoable: list[HistoryStep]
    redoable: list[HistoryStep]


class CellsView(Struct, frozen=True):
    """The (column name, cell) pairs of `row`."""

    row: int
    values: list[tuple[str, str]]


class CardView(Struct, rename="camel"):
    """The response to a `CardRequest`.

    Attributes
    ----------
    scope_key : the browser discards its cards and undo history when this changes.
    label_keys : the shortcut of each of `classes`; None if a label is selected by typing it.
    acknowledged_actions : ids of the commands that are stored or refused, as they were received.
    statistics : (value, description) pairs.
    empty_message : displayed if there is no card.
    is_closed : whether the dataset was deleted or redefined, so that no command can be stored.
    """

    outbox_name: str = field(name="outbox")
    scope_key: str = field(name="seat")
    reading_key: str = field(name="reading")
    author: str
    client_id: str
    queue_name: QueueName = field(name="pile")
    is_visible: bool = field(name="visible")
    classes: list[str]
    label_keys: list[str] | None
    sequence: int | None = field(name="beat")
    acknowledged_actions: list[object] = field(default_factory=list, name="answered")
    refused_actions: list[object] = field(default_factory=list, name="refused")
    cards: list[Card] = []
    cells: CellsView | None = None
    history: UndoHistory | None = None
    statistics: list[tuple[str, str]] = field(default_factory=list, name="facts")
    progress: float = field(default=0.0, name="done")
    empty_message: str = field(default="", name="empty")
    error_message: str = field(default="", name="problem")
    is_closed: bool = field(default=False, name="closed")
