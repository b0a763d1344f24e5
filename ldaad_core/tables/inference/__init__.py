"""Infers the header, the data rows and the column types from raw cells."""
