"""Variants of the fine-tune, each without one part."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from unittest import mock

from ldaad_core.series.feedback import feedback, learning, tuning
from ldaad_core.series.feedback.head import FALSE_ALARM_CLASS, PiHead
from ldaad_core.series.feedback.incident_repeats import create_empty_filters


def bypass_head() -> AbstractContextManager[object]:
    """Every alarm that the fixed rules allow is silenced. The nearest mark is still found."""
    forward = PiHead.forward
    return mock.patch.object(
        PiHead,
        "forward",
        lambda head, queries, prototypes, class_index: (
            forward(head, queries, prototypes, class_index) / 1000
            + (20 if class_index == FALSE_ALARM_CLASS else -20)
        ),
    )


ABLATIONS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "complete": nullcontext,
    "frozen encoder": lambda: mock.patch.object(tuning, "ENCODER_RATE", 0.0),
    "templates only": lambda: mock.patch.object(tuning, "STEPS_PER_ROUND", 0),
    "no head": bypass_head,
    "no margin": lambda: mock.patch.object(feedback, "MAX_LOGIT_MARGIN", 0.0),
    "no filters": lambda: mock.patch.object(
        learning, "learn_filters", lambda *_: create_empty_filters()
    ),
}
