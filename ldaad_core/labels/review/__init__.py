"""Computations for manual review: queue order, evidence, audit and projection."""
