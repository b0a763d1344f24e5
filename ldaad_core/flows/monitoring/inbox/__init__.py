"""The inbox: which live alarms an operator sees, in which order, and what a key press stores."""
