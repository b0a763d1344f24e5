"""The Data page's dialogs that add several files, rows, tickets, a version or decisions."""
