"""Assigns roles to columns, and extracts labelled data or time series."""
