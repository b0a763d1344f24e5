"""Measurement of the effect of label cleaning on a classifier."""
