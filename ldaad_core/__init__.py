"""Correct what anomaly detection gets wrong: wrong labels and false alarms."""

# Lazy, because torch and scikit-learn take seconds to import.
lazy from ldaad_core.labels.estimator import LDAAD
lazy from ldaad_core.series.model import UnifiedVAE
lazy from ldaad_core.tables.reader import read_table

__all__ = ["LDAAD", "UnifiedVAE", "read_table"]
