import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.errors import InputError
from ldaad_core.labels.preprocessing.encoding import TableEncoder
from ldaad_core.labels.review.projection import project_rows
from tests.labels.synthetic import make_clusters


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1e-30, 2e-30, 3e-30, None]),
        pd.Series([-np.inf, 0, np.inf, None]),
        pd.Series([1_700_000_000, 1_700_000_001, 1_700_000_002, None], dtype="Int64"),
        pd.Series([1, 2.5, 3, None], dtype=object),
        pd.Series([decimal.Decimal(n) for n in "123"] + [None]),
        pd.Series([datetime.date(2024, 1, day) for day in (1, 2, 3)] + [None]),
        pd.Series(pd.to_datetime([1e9, 1e9 + 1, 1e9 + 2, None], unit="s", utc=True)),
        pd.Series(pd.to_timedelta([1, 2, 3, None], "s")),
    ],
    ids=lambda column: str(column[0]),
)
def test_order_is_preserved_and_missing_values_are_flagged(column):
    matrix = TableEncoder().fit_transform(column.to_frame())
    assert matrix.dtype == np.float32
    assert (np.diff(matrix[:3, 0]) > 0.1).all()
    assert matrix[:, 1].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_categories_and_missing_values_get_distinct_codes(dtype):
    matrix = TableEncoder().fit_transform(pd.DataFrame({"a": ["x", "y", None] * 2}, dtype=dtype))
    assert len(np.unique(matrix, axis=0)) == 3
    np.testing.assert_array_equal(matrix[:3], matrix[3:])


def test_id_column_is_encoded_as_a_constant():
    assert np.ptp(TableEncoder().fit_transform(pd.DataFrame({"id": list("abcdef")}))) == 0


def test_a_new_table_is_matched_by_column_name():
    table = pd.DataFrame({"load": [1.0, 2, 3, 4], "link": list("aabb"), "up": [True, False] * 2})
    encoder = TableEncoder().fit(table)
    reordered = table.iloc[:, ::-1].assign(extra=1)
    np.testing.assert_array_equal(encoder.transform(reordered), encoder.transform(table))
    assert np.isfinite(encoder.transform(table.assign(link="unseen", load=None))).all()
    with pytest.raises(InputError, match="link"):
        encoder.transform(table.drop(columns="link"))


CELLS = st.one_of(st.none(), st.floats(), st.integers(), st.booleans(), st.text(max_size=2))


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(st.tuples(CELLS, st.floats()), min_size=1, max_size=6))
def test_any_table_is_encoded_as_finite_numbers(rows):
    matrix = TableEncoder().fit_transform(pd.DataFrame(rows, columns=["same", "same"]))
    assert len(matrix) == len(rows)
    assert np.isfinite(matrix).all()


def test_projection_includes_suspects_and_is_robust_to_an_outlier():
    X, truth = make_clusters([1500, 1500])
    X[0] = 1e9
    points = project_rows(X, np.arange(3000) < 40, 300, 0)
    assert len(points) == points["row"].nunique() == 300
    assert set(range(40)) <= set(points["row"])
    assert abs(np.corrcoef(points["x"], truth[points["row"]])[0, 1]) > 0.8


@pytest.mark.parametrize("row_count", [1, 2, 50])
def test_constant_column_can_be_projected(row_count):
    points = project_rows(np.ones((row_count, 1)), np.ones(row_count, bool), 20, 0)
    assert len(points) == min(row_count, 20)
    assert np.isfinite(points.to_numpy()).all()
