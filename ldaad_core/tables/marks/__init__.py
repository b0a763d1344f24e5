"""Import and export of marks, one module for each format."""
