"""The rules and invariants of `tests/flows/test_state_machine.py`, one module for each job."""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("base", "datasets", "fleet", "marks", "tables"))
)
