"""The engine for independent rows (`window=1`)."""
