"""Measurement units and their conversion factors, for columns such as 950 ms, 1.2 s."""

import re
import unicodedata
from collections.abc import Sequence

DIMENSIONLESS = "1"  # The unit of a column such as 950, 1.2 K, 3 Mil.

_SMALL_PREFIXES = {"p": 1e-12, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "": 1.0}
_LARGE_PREFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BINARY_PREFIXES = {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", start=1)}
_SHORT_DURATIONS = {"ns": 1e-9, "µs": 1e-6, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_LONG_DURATIONS = {"min": 60.0, "hour": 3600.0, "day": 86400.0, "week": 604800.0}
_COUNT_SUFFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}
_PREFIXABLE_UNITS = (
    *("B", "b", "B/s", "b/s", "bit", "bps", "Bps", "p/s", "Hz", "W", "Wh", "VA", "V", "A", "J"),
    *("Pa", "bar", "g", "m", "L", "Ω", "ops/s", "req/s", "io/s", "c/s", "rd/s", "wr/s"),
)
_FACTORS_BY_BASE_UNIT = {
    "s": _SHORT_DURATIONS
    | _LONG_DURATIONS
    | {f"{unit}s": factor for unit, factor in _LONG_DURATIONS.items()}
    | {"h": 3600.0},
    "": _COUNT_SUFFIXES,
} | {
    base: {
        prefix + base: factor
        for prefix, factor in (_SMALL_PREFIXES | _LARGE_PREFIXES | _BINARY_PREFIXES).items()
    }
    for base in _PREFIXABLE_UNITS
}
_COUNT_PREFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "G": 1e9, "T": 1e12}
# Grafana's other scaled units. They are converted in cells, but too rare to mark a row of units.
_FURTHER_FACTORS_BY_BASE_UNIT = {
    base: {prefix + base: factor for prefix, factor in (_SMALL_PREFIXES | _LARGE_PREFIXES).items()}
    for base in (
        *("FLOPS", "H/s", "VAr", "Ah", "eV", "Wh/kg", "F", "H", "Lm", "N", "Nm", "Bq", "Ci", "Gy"),
        *("Sv", "Sv/h", "rem"),
    )
} | {
    "s": _FACTORS_BY_BASE_UNIT["s"] | {"year": 31_556_900.0, "years": 31_556_900.0},
    "psi": {"psi": 1.0, "ksi": 1e3, "Mpsi": 1e6},
    "": _COUNT_SUFFIXES | _COUNT_PREFIXES | {"Quadr": 1e15, "Quint": 1e18},
}
_UNSCALED_UNITS = (
    *("%", "°", "°c", "°f", "c", "f", "degc", "deg c", "deg", "rpm", "ppm", "psi", "hpa", "db"),
    *("cm", "m/s", "mm/s", "km/h", "sec", "percent", "pct", "count", "unit", "units", "-", "rh"),
    *("eur", "usd", "€", "$", "£", "celsius", "seconds", "bytes", "utc", "pcs", "nm"),
)
_KNOWN_UNITS = {
    unit.lower() for factors in _FACTORS_BY_BASE_UNIT.values() for unit in factors
} | set(_UNSCALED_UNITS)

_SYNONYMS = {"sec": "s", "seconds": "s", "bytes": "B", "pct": "%", "percent": "%"}
_SYNONYMS |= {"degC": "°C", "deg C": "°C", "celsius": "°C", "degF": "°F"}
_CONVERSION_TABLES = [
    *_FACTORS_BY_BASE_UNIT.values(),
    _COUNT_SUFFIXES | {DIMENSIONLESS: 1.0},
    {"%": 1e-2, "‰": 1e-3},
]
_HEADER_UNIT = re.compile(r".*(?:[(\[]([^()\[\]]+)[)\]]|[_ ](%|[^_ ]{2,}|s))")


def find_common_unit(units: Sequence[str]) -> tuple[str, list[float]] | None:
    """Return a base unit and the factor of each of `units`; None if they are incompatible."""
    nonempty_units = [unit for unit in units if unit]
    if len(nonempty_units) <= 1 and not (len(units) == 2 and nonempty_units[0] in _COUNT_SUFFIXES):
        return "".join(nonempty_units), [1.0] * len(units)
    for base, factors in _FACTORS_BY_BASE_UNIT.items():
        if all(unit in factors for unit in nonempty_units):
            return base, [factors.get(unit, 1.0) for unit in units]
    for base, factors in _FURTHER_FACTORS_BY_BASE_UNIT.items():
        if all(unit in factors for unit in nonempty_units):
            return base, [factors.get(unit, 1.0) for unit in units]
    parts = [split_count_prefix(unit) for unit in units]
    bases = {base for _, base in parts if base}
    return (bases.pop(), [factor for factor, _ in parts]) if len(bases) == 1 else None


def split_count_prefix(unit: str) -> tuple[float, str]:
    """Return the factor and the base of a rate such as `K req/s`, which follows the number."""
    prefix, _, base = unit.partition(" ")
    is_prefixed = prefix in _COUNT_PREFIXES and "/" in base
    return (_COUNT_PREFIXES[prefix], base) if is_prefixed else (1.0, unit)


def get_conversion_factor(source_unit: str, target_unit: str) -> float | None:
    """Return the factor from `source_unit` to `target_unit`; None if they are incompatible."""
    source, target = _normalize_unit(source_unit), _normalize_unit(target_unit)
    if source == target:
        return 1.0
    further_tables = (factors for base, factors in _FURTHER_FACTORS_BY_BASE_UNIT.items() if base)
    for factors in (*_CONVERSION_TABLES, *further_tables):
        if source in factors and target in factors:
            return factors[source] / factors[target]
    (source_factor, source_base), (target_factor, target_base) = map(
        split_count_prefix, (source, target)
    )
    return source_factor / target_factor if source_base == target_base else None


def is_scalable(unit: str) -> bool:
    """Return whether the same quantity is also written in multiples of `unit`."""
    return any(_normalize_unit(unit) in factors for factors in _CONVERSION_TABLES)


def get_header_unit(column_name: str) -> str:
    """Return the scalable unit that ends a name such as `latency (ms)` or `load_pct`, or ""."""
    match = _HEADER_UNIT.fullmatch(column_name)
    unit = (match[1] or match[2]) if match else ""
    return (
        unit if is_scalable(unit) and unit not in ("min", DIMENSIONLESS, *_COUNT_SUFFIXES) else ""
    )


def _normalize_unit(unit: str) -> str:
    unit = unicodedata.normalize("NFKC", unit)
    return _SYNONYMS.get(unit, unit)


def is_unit(text: str) -> bool:
    """Return whether the cell `text` is a known unit, a time format or in brackets."""
    is_bracketed = text[:1] + text[-1:] in ("[]", "()")
    return (
        is_bracketed
        or text.lower() in _KNOWN_UNITS
        or text.lower().startswith(("°", "%", "yyyy", "hh:"))
    )
