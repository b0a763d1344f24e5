"""Table writers, one module for each format."""
