"""Label noise detection: the `LDAAD` estimator, review support and evaluation."""
