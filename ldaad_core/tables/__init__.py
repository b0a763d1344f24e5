"""Reads files as typed tables, infers column roles, and exports tables and marks."""
