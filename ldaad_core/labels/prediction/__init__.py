"""The classifier that is trained on the final labels, in a form that is safe to store."""
