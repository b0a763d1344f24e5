"""Import of marks, and export of scores, events, marks and models."""
