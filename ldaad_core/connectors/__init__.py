"""Clients for other systems. They transfer data, and compute nothing."""
