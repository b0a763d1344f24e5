"""Options and summaries of the run kinds clean, audit and spot_check. Encoded names are stored."""

from msgspec import Struct, field

from ldaad_core.labels.selection import Selection


class CleaningOptions(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Parameters of `LDAAD`, which validates their values. None selects its default."""

    normal_class: str | None = None
    method: str | None = None
    detector: str | None = None
    classifier: str | None = None
    n_folds: int | None = None
    n_repeats: int | None = None


class CleaningSummary(Struct, frozen=True):
    """The codes in `selection` index `classes`, which release 0.1.0 did not store.

    `group` and `time` name the device and time columns that the run's events refer to.
    `probabilities` is that field of the run's `Roles`.
    """

    selection: Selection
    classes: list[str] | None = None
    notes: list[str] = []
    features: list[str] = []
    group: str | None = None
    time: str | None = None
    probabilities: dict[str, str] = {}


class SpotCheckOptions(Struct, frozen=True):
    """Selects the proposals over `min_confidence`; those to the normal class only on request."""

    min_confidence: float = field(name="above")
    includes_normal: bool = field(name="to_normal")


class SampleSummary(Struct, frozen=True):
    """`rows` in the order drawn, and the length of the decision log at that time."""

    rows: list[int]
    population_size: int = field(name="population")
    log_length: int = field(name="position")
