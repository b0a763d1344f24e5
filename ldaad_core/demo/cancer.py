"""One real table: the Wisconsin breast cancer data that ships with scikit-learn.

By W. H. Wolberg, W. N. Street and O. L. Mangasarian, from the UCI Machine Learning Repository.
"""

import pandas as pd
lazy from sklearn.datasets import load_breast_cancer


def load_cancer() -> pd.DataFrame:
    """Return the table as published, with no injected label errors and no ground truth."""
    source = load_breast_cancer(as_frame=True)
    return source.data.assign(diagnosis=source.target_names[source.target])
