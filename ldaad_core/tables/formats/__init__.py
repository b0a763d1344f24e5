"""File readers, one module for each format. They return raw cells."""
