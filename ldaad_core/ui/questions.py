"""Prompts for the read options that raise `AmbiguousInput`, one at a time."""

from collections.abc import Callable

import streamlit as st

from ldaad_core.errors import AmbiguousInput, InputError
from ldaad_core.tables.options import SEPARATORS
from ldaad_core.ui import text

VALUE_LABELS = {
    "separator": {character: name for name, character in SEPARATORS.items()},
    "decimal": {".": "point (1.5)", ",": "comma (1,5)"},
    "date_order": {"dmy": "day first", "mdy": "month first", "ymd": "year first"},
}


def get_option_title(option: str) -> str:
    return "Decimal mark" if option == "decimal" else option.replace("_", " ").capitalize()


def format_option_value(option: str, value: object) -> str:
    return VALUE_LABELS.get(option, {}).get(str(value), str(value))


def ask_question(question: AmbiguousInput, key: str) -> str | None:
    """Show `question` with its choices, and return the answer; None until there is one."""
    text.render_notice(str(question), "warning")
    return st.selectbox(
        get_option_title(question.option),
        question.choices,
        None,
        lambda value: format_option_value(question.option, value),
        key=f"answer_{question.option}_{key}",
        accept_new_options=question.option == "time_zone",
    )


def call_with_answers[Result](
    function: Callable[[dict[str, str]], Result], key: str
) -> Result | None:
    """Call `function`, which has no side effects, with the answers to the questions it raises.

    Returns None while a question is open, or after showing any other `InputError`.
    """
    answers: dict[str, str] = {}
    while True:
        try:
            return function(answers)
        except InputError as error:
            if not (isinstance(error, AmbiguousInput) and error.choices) or error.option in answers:
                text.render_notice(str(error), "error")
                return None
            if (answer := ask_question(error, key)) is None:
                return None
            answers[error.option] = answer
