"""What every engine records about its marks before it learns from them."""

from collections.abc import Sequence

from ldaad_core.series.feedback.marks import ALWAYS, FALSE_ALARM, INCIDENT, NEW_NORMAL, ONCE, Mark
from ldaad_core.series.metadata import (
    Conflict,
    Interpretation,
    MarkedInterval,
    TuningResult,
    to_json_scalar,
)

INITIAL_INTERPRETATIONS = {
    FALSE_ALARM: Interpretation(ONCE, "Only this time"),
    INCIDENT: Interpretation(ALWAYS, "A real incident: it and its repeats alarm"),
    NEW_NORMAL: Interpretation(ALWAYS, "Normal from here on"),
}


def start_tuning(marks: Sequence[Mark], threshold: float) -> TuningResult:
    """The marks' labels and fixed intervals, their overlaps, and notes on those without rows."""
    labels = [to_json_scalar(mark.label) for mark in marks]
    tuning = TuningResult(
        floor=threshold,
        labels=labels,
        interpretations=[INITIAL_INTERPRETATIONS[mark.kind] for mark in marks],
    )
    open_marks: list[int] = []
    for index, mark in enumerate(marks):
        interval = MarkedInterval(to_json_scalar(mark.start), to_json_scalar(mark.end), index)
        is_window = mark.kind == FALSE_ALARM and mark.scope == ONCE
        if mark.kind == INCIDENT:
            tuning.incidents.append(interval)
        elif is_window:
            tuning.windows.append(interval)
        if mark.ranks.start == mark.ranks.stop and not is_window:
            tuning.notes.append(f"{mark} lies outside the data, so nothing was learned from it.")
        # The marks are sorted by start, so only those that have not ended can overlap.
        open_marks = [other for other in open_marks if marks[other].overlaps(mark)]
        for other in open_marks:
            pair = {marks[other].kind: labels[other], mark.kind: labels[index]}
            if pair.keys() == {INCIDENT, FALSE_ALARM}:
                tuning.conflicts.append(Conflict(pair[INCIDENT], pair[FALSE_ALARM], "overlaps"))
        open_marks.append(index)
    return tuning
