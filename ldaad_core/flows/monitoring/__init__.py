"""Live monitoring: scores feeds as their samples arrive, and alerts on their alarms."""
