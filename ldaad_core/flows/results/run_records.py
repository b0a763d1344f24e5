"""Options and summaries of the run kinds compare, evaluate and predict. Keys are stored."""

from msgspec import Struct, field

from ldaad_core.tables.options import ReadConventions


class ResultInputs(Struct, frozen=True):
    """SHA-256 digests of the training labels, the column roles and the read options in effect."""

    labels: str
    roles: str
    reading: str


class ResultSummary(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Base of the summaries. Release 0.1.0 stored no `inputs`."""

    inputs: ResultInputs | None = None


class ComparisonOptions(Struct, frozen=True):
    """`inputs` are those at submission. A worker may read later decisions."""

    normal_code: int = field(name="normal")
    inputs: ResultInputs | None = None


class ClassifierScores(Struct, frozen=True):
    """`precision` is sampled at evenly spaced recalls from 0 to 1."""

    pr_auc: float
    f1: float
    precision: list[float]


class ComparisonSummary(ResultSummary, frozen=True):
    """Counts of scored and of reviewed test rows, and the scores by label set."""

    row_count: int = field(name="rows")
    reviewed_count: int = field(name="reviewed")
    models: dict[str, ClassifierScores]


class NoiseTestOptions(Struct, frozen=True, omit_defaults=True):
    """Parameters of `compute_noise_curve`. None selects its default."""

    noise: str
    ratios: list[float] | None = None


class NoiseCurve(Struct, frozen=True):
    """The columns that `compute_noise_curve` returns."""

    ratio: list[float]
    metric: list[str]
    without_cleaning: list[float]
    with_cleaning: list[float]


class NoiseTestSummary(ResultSummary, frozen=True):
    curve: NoiseCurve


class PredictionOptions(Struct, frozen=True):
    """`accepted_warnings` are the range warnings that do not stop the run."""

    table_id: str = field(name="table")
    apply_unreviewed: bool = field(name="automatic")
    accepted_warnings: list[str] = []


class PredictionSummary(ResultSummary, frozen=True):
    """How the new table was read, and its row `counts` by predicted class.

    `counts` is None if the run stopped at `range_warnings`.
    """

    read_options: dict[str, str | int | None] = field(name="reading")
    conventions: ReadConventions = field(default_factory=ReadConventions)
    notes: list[str] = []
    range_warnings: list[str] = []
    counts: dict[str, int] | None = None
