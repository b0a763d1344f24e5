"""Operator commands: their schema, planning, execution, undo and version restore."""
