"""A viewport's outputs replace a version's in its rows, and in no others."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.flows.alarms.runs.version_files import NO_MARK, Suppression

ROW_COUNT = 12
# By row: p, the tuned score and the mark's code.
outputs = st.dictionaries(
    st.integers(0, ROW_COUNT - 1),
    st.tuples(st.sampled_from([0, 0.5, 1]), st.sampled_from([np.nan, 3]), st.integers(NO_MARK, 1)),
)


def create_suppression(outputs_by_row, mark_ids):
    rows = np.array(sorted(outputs_by_row), int)
    p, score, codes = np.array([outputs_by_row[row] for row in rows], float).reshape(-1, 3).T
    return Suppression(rows, p, score, codes.astype(int), np.array(mark_ids))


def expand_outputs(suppression):
    suppressed = suppression.suppress_scores(suppression.tune_scores(np.full(ROW_COUNT, 2.0)))
    return list(zip(suppressed, suppression.find_marks(np.arange(ROW_COUNT)), strict=True))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(outputs, outputs)
def test_replaced_rows_have_the_new_outputs(old_outputs, new_outputs):
    old, new = (
        create_suppression(old_outputs, ["a", "b"]),
        create_suppression(new_outputs, ["b", "new"]),
    )
    expected = [expand_outputs(new if row in new_outputs else old)[row] for row in range(ROW_COUNT)]
    assert expand_outputs(old.replace_rows(new)) == expected
