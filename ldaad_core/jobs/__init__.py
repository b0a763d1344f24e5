"""The run queue and its worker processes."""
