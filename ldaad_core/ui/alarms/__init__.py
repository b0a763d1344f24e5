"""The Alarms page: its browser component, the views sent to it, and its dialogs."""
