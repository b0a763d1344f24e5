import numpy as np
import pandas as pd

from ldaad_core.labels.preprocessing.feature_space import FeatureSpace
from ldaad_core.labels.review.evidence import RowExplainer
from ldaad_core.labels.review.queue import update_p_wrong

RNG = np.random.default_rng(0)
FEATURES = pd.DataFrame(RNG.normal(size=(2000, 3)), columns=list("abc"))
GIVEN = np.zeros(2000, int)


def test_decisions_raise_p_wrong_in_the_error_region():
    is_wrong, reviewed_rows = (FEATURES.a > 0.8).to_numpy(), np.arange(150)
    space = FeatureSpace(FEATURES, GIVEN)
    p_wrong = update_p_wrong(
        np.full(2000, 0.1), GIVEN, space, reviewed_rows, is_wrong[reviewed_rows]
    )
    assert is_wrong[150:][np.argsort(-p_wrong[150:])[:100]].mean() > 0.9


def test_decisions_correct_an_underestimated_p_wrong():
    is_wrong, reviewed_rows = RNG.random(2000) < 0.35, np.arange(300)
    space = FeatureSpace(FEATURES, GIVEN)
    p_wrong = update_p_wrong(
        np.full(2000, 0.05), GIVEN, space, reviewed_rows, is_wrong[reviewed_rows]
    )
    assert abs(p_wrong[300:].mean() - 0.35) < 0.06


def test_evidence_selects_discriminative_features_of_any_type():
    given = (np.arange(2000) % 2).astype(int)
    features = FEATURES.assign(
        a=FEATURES.a + 6 * given,
        b=FEATURES.b.mask(given == 1),
        kind=np.where(given == 1, "odd", "even"),
        flat=1.0,
        empty=np.nan,
    )
    explainer = RowExplainer(FeatureSpace(features, given), given, np.ones(2000, bool))
    evidence = explainer.explain_rows(np.array([1]), np.array([[1, 0]]))[0]
    typical_values = {
        features.columns[feature.column]: feature.profiles[1].typical_values
        for feature in evidence.features
    }
    assert set(typical_values) == {"a", "b", "kind"} and (
        typical_values["b"],
        typical_values["kind"],
    ) == ("empty", "odd")
    assert evidence.nearest_class == 1 and 1 not in evidence.neighbours[1]
