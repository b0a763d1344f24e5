"""Concatenates the tables of several files, and matches the rows of two tables."""
