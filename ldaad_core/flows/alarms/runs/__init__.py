"""The run kinds "train", "tune" and "glance": their schema, scheduling, tasks and files."""
