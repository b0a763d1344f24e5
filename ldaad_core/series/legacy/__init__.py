"""Inference for models that release 0.1.0 saved with `window > 1`.

Frozen: every constant and formula here is part of the saved format. The package shares no
arithmetic with the other engines, so that changes to them cannot alter its scores.
"""
