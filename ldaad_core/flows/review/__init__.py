"""From a labelled table to its final labels: cleaning runs, review sessions and exports."""
