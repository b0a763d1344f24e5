"""The kinds of fault that the detector distinguishes."""

from enum import IntEnum


class FaultKind(IntEnum):
    """The values are stored. UNKNOWN is for rows below the threshold and for independent rows."""

    UNKNOWN = 0
    SHAPE = 1
    MORE_NOISE = 2
    LESS_NOISE = 3
    LEVEL = 4
    SPIKE = 5
    STUCK = 6
    RELATION = 7
    OUT_OF_RANGE = 8


FAULT_KINDS = [kind.name.lower() for kind in FaultKind]
