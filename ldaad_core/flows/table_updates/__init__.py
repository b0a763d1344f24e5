"""Changes to a table's data: several files, tickets, appended rows, new versions and imports."""
