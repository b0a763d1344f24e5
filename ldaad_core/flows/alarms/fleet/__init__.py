"""Actions on several series at once: copies of marks with their preview, and planned windows."""
