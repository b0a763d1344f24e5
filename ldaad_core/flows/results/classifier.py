"""Trains a classifier on a table's final labels, and labels other tables with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from msgspec import Struct

from ldaad_core.errors import InputError
from ldaad_core.labels.prediction.forest import Forest
from ldaad_core.labels.preprocessing.encoding import TableEncoder
from ldaad_core.tables.cells import is_number, is_time
from ldaad_core.tables.conventions import (
    describe_out_of_range_columns,
    get_column_ranges,
    get_conventions,
    read_table_like,
)
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.options import ReadConventions
from ldaad_core.tables.roles.labelled import Roles, extract_labelled_data
from ldaad_core.tables.source import Source
from ldaad_core.tables.table import Table
from ldaad_core.workspace.records import JsonObject

# Imports scikit-learn, which only training needs.
lazy from ldaad_core.labels.evaluation.classifier import fit_forest

_KIND_CHECKS: dict[str, Callable[[pd.Series], bool]] = {
    "numbers": is_number,
    "times": is_time,
    "times with a zone": lambda column: isinstance(column.dtype, pd.DatetimeTZDtype),
}


class InputSchema(Struct, frozen=True):
    """What a classifier expects of a table. Field names and the keys of `kinds` are stored.

    Attributes
    ----------
    kinds : the features that hold each of the kinds in `_KIND_CHECKS`.
    ranges : the minimum and the maximum of each numeric feature in training.
    """

    label: str
    features: list[str]
    kinds: dict[str, list[str]]
    ranges: dict[str, tuple[float, float]]
    conventions: ReadConventions


@dataclass(frozen=True, eq=False)
class TableClassifier:
    schema: InputSchema
    classes: list[str]
    encoder: TableEncoder
    forest: Forest

    def predict_labels(self, table: Table) -> pd.DataFrame:
        """The columns `predicted` and `confidence`, for a result of `read_input_table`."""
        probabilities = self.forest.predict_probabilities(self.encoder.transform(table.frame))
        labels = pd.array(self.classes, "str").take(probabilities.argmax(axis=1))
        return pd.DataFrame({"predicted": labels, "confidence": probabilities.max(axis=1).round(4)})


def build_input_schema(
    table: Table, label: str, feature_names: Sequence[str], codes: np.ndarray
) -> InputSchema:
    """`codes` are the class codes to train on; negative for a row that is left out."""
    if (codes < 0).all():
        raise InputError("Every labelled row is excluded, so there is nothing to train on.")
    features = table.frame[list(feature_names)]
    kinds = {
        kind: [name for name in features if has_kind(features[name])]
        for kind, has_kind in _KIND_CHECKS.items()
    }
    # The conventions of an unused column must not refuse a table.
    conventions = get_conventions(table)
    if not kinds["times"]:
        conventions = replace(conventions, time_zone=None, has_utc_offsets=False)
    units = {name: unit for name, unit in conventions.units.items() if name in features}
    ranges = get_column_ranges(features[codes >= 0])
    return InputSchema(label, list(features), kinds, ranges, replace(conventions, units=units))


def train_classifier(
    table: Table, schema: InputSchema, classes: Sequence[str], codes: np.ndarray, seed: int
) -> TableClassifier:
    encoder, estimator = fit_forest(table.frame[schema.features], codes, seed)
    forest = Forest.from_estimator(estimator, len(classes))
    return TableClassifier(schema, list(classes), encoder, forest)


def train_on_labels(table: Table, roles: Roles, labels: pd.Series, seed: int) -> TableClassifier:
    """`labels` has a class name for each row of `table`; missing for a row that is left out."""
    codes, classes = pd.factorize(labels, sort=True)
    features = list(extract_labelled_data(table, roles).X)
    schema = build_input_schema(table, roles.label, features, codes)
    return train_classifier(table, schema, list(classes), codes, seed)


def read_input_table(
    source: Source, schema: InputSchema, options: JsonObject
) -> tuple[Table, list[str]]:
    """Read a table like the training table; return it with a warning for each far-off feature."""
    table = read_table_like(source, schema.conventions, **options)
    frame = table.frame
    if missing_names := [name for name in schema.features if name not in frame]:
        raise InputError(
            f"The new table lacks {format_names(missing_names)}. It needs the same features."
        )
    non_empty_names = [name for name in schema.features if frame[name].count()]
    for kind, has_kind in _KIND_CHECKS.items():
        expected = set(schema.kinds.get(kind, ()))
        if names := [
            name for name in non_empty_names if (name in expected) != has_kind(frame[name])
        ]:
            raise InputError(
                f"Only one of the training table and the new table holds {kind} in "
                f"{format_names(names)}. Check how the new table is read."
            )
    return table, describe_out_of_range_columns(schema.ranges, frame)
