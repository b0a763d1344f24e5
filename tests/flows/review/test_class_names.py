import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.flows.review.class_names import (
    MAX_ABBREVIATION_LENGTH,
    abbreviate_pair,
    assign_label_keys,
)


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["jam", "leak", "ok"], ["1", "2", "3"]),
        (["0", "1"], ["0", "1"]),
        (["-1", "1"], ["-", "1"]),
        (["normal", "valve-1", "valve-2"], ["3", "1", "2"]),
        (["1", "12", "2"], None),
        (["0.5", "1"], None),
        (["pump 1", "valve 1"], None),
        (list("abcdefghij"), None),
    ],
)
def test_a_digit_never_selects_a_label_with_another_number(classes, expected):
    assert assign_label_keys(classes) == expected


@settings(derandomize=True, deadline=None)
@given(st.text("ab ", max_size=80), st.text("cd ", max_size=40), st.text("ef ", max_size=40))
def test_abbreviations_of_different_names_are_short_and_different(prefix, first, second):
    names = abbreviate_pair(prefix + first, f"{prefix}x{second}")
    assert names[0] != names[1] and max(map(len, names)) <= MAX_ABBREVIATION_LENGTH
