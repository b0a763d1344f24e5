"""One colour for each meaning, from the Okabe-Ito palette; legible in both themes."""

GIVEN = KEEP = VALUE = "#2f86c5"
PROPOSED = RELABEL = SUSPECT = SCORE = "#e69f00"
DROP = ALARM = INCIDENT = "#d55e00"
CONFIRMED = FALSE_ALARM = "#009e73"
HIGH_RISK = "#cc79a7"
MUTED = LOW_RISK = "#8a97a5"


def add_opacity(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
