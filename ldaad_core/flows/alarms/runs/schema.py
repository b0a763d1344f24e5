"""The options and summaries of the alarm run kinds. The encoded field names are stored keys.

Runs of earlier releases must decode, so a new field requires a default.
"""

from dataclasses import dataclass

import msgspec

from ldaad_core.flows.alarms.marks import MarkContent
from ldaad_core.flows.alarms.outcomes import Outcome
from ldaad_core.workspace.records import Run

TRAIN_KIND = "train"
TUNE_KIND = "tune"
VIEWPORT_KIND = "glance"
PREVIEW_KIND = "preview"


class ModelOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """Arguments of `UnifiedVAE`."""

    window: int | None = None
    network: str = "dense"


class TrainOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a training run does besides scoring changed data.

    Attributes
    ----------
    fit : the names of the series to train again.
    model, start, end : the arguments and the training range of new models; "" for no limit.
    restore : by series name, the id of the training run whose model is to be used again.
        A legacy model is not used again, but replaced by one trained with the same options.
    revision : the `UploadState.revision` when the run was added. Release 0.1.0 stored the count
        of uploads, which equals the revision until an upload is removed.
    """

    fit: list[str] = []
    model: ModelOptions = ModelOptions()
    start: str = ""
    end: str = ""
    restore: dict[str, int] = {}
    revision: int = msgspec.field(default=0, name="uploads")


class TrainSummary(msgspec.Struct, frozen=True):
    """The result of a training run.

    Attributes
    ----------
    names : every series of the dataset.
    origins : for each series that this run scored, the id of the run that trained its model.
    untrained : the error message for each series that has no model.
    revision : the `UploadState.revision` that the run read.
    upgrades : by series name, the id of the run whose legacy model this run replaced.
    """

    names: list[str] = []
    origins: dict[str, int] = msgspec.field(default_factory=dict, name="scored")
    untrained: dict[str, str] = {}
    revision: int = msgspec.field(default=0, name="uploads")
    upgrades: dict[str, int] = {}


class TuneOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """The inputs of a fine-tune, for the whole series or for a viewport.

    Attributes
    ----------
    recipe : `SeriesHistory.recipe` when the run was added.
    sequence : the last entry of the mark log to apply.
    origin : the id of the run that trained the model.
    threshold : the operator's threshold; None for the model's.
    rows : for a viewport run, the first row and the stop row to score.
    """

    recipe: str | None
    sequence: int
    origin: int
    threshold: float | None
    rows: tuple[int, int] = (0, 0)


class TuneSummary(msgspec.Struct, frozen=True):
    """The result of a fine-tune, with the counts of `Outcome`.

    A conflict is (incident mark id, false-alarm mark id, reason).
    """

    mark_count: int = msgspec.field(default=0, name="marks")
    threshold: float = 0.0
    silenced_count: int = msgspec.field(default=0, name="silenced")
    alarm_count: int = msgspec.field(default=0, name="remain")
    lost_count: int = 0
    conflicts: list[tuple[str, str, str]] = []
    notes: list[str] = []


class PreviewOptions(msgspec.Struct, frozen=True):
    """`marks` are tried on each series in `names`, and are not stored."""

    marks: list[MarkContent]
    names: list[str]


class SeriesPreview(msgspec.Struct, frozen=True):
    """What the marks of a preview would change in one series.

    Attributes
    ----------
    is_applicable : whether the marks can be stored on the series. If not, `description` says why.
    outcome : relative to the series' present marks; None if it is unknown.
    silenced_times : the start of each of the first alarms that would be silenced.
    """

    name: str
    is_applicable: bool
    description: str
    outcome: Outcome | None = None
    silenced_times: list[str] = []


class PreviewSummary(msgspec.Struct, frozen=True):
    series: list[SeriesPreview] = []


@dataclass(frozen=True)
class DecodedRun[Options, Summary](Run):
    """A run with `options` decoded to `parameters`, and `summary` to `result`.

    `result` has default values until the run is done.
    """

    parameters: Options
    result: Summary


type TrainingRun = DecodedRun[TrainOptions, TrainSummary]
type TuningRun = DecodedRun[TuneOptions, TuneSummary]
type PreviewRun = DecodedRun[PreviewOptions, PreviewSummary]


def decode_training_run(run: Run) -> TrainingRun:
    return _decode_run(run, TrainOptions, TrainSummary)


def decode_tuning_run(run: Run) -> TuningRun:
    return _decode_run(run, TuneOptions, TuneSummary)


def decode_preview_run(run: Run) -> PreviewRun:
    return _decode_run(run, PreviewOptions, PreviewSummary)


def _decode_run[Options, Summary](
    run: Run, options_type: type[Options], summary_type: type[Summary]
) -> DecodedRun[Options, Summary]:
    return DecodedRun(
        **vars(run),
        parameters=msgspec.convert(run.options, options_type),
        result=msgspec.convert(run.summary or {}, summary_type),
    )
