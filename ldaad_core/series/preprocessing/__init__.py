"""Validates a series and converts its rows to scaled, deseasonalised windows."""
