"""The uploaded files of a dataset, joined into series; appending and removing a file."""
