"""Recognises the extensions of data files, and derives the names of exported files."""

import hashlib
import re
from collections.abc import Collection

from ldaad_core.workspace.records import Dataset

MAX_STEM_LENGTH = 80
# Only these extensions match, so that `10.0.0.1` and `cpu.user` have none.
DATA_FILE_EXTENSION = re.compile(r"(?i)\.(csv|tsv|txt|xls[xmb]?|ods|parquet|jsonl?|ndjson)(\.gz)?$")


def get_series_file_stem(name: str, all_names: Collection[str]) -> str:
    """Return a stem for the series `name` that is unique among `all_names`, ignoring case."""
    stem = _sanitize_stem(name)
    if any(other != name and _sanitize_stem(other).lower() == stem.lower() for other in all_names):
        return f"{stem}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return stem


def get_dataset_file_stem(dataset: Dataset) -> str:
    return _sanitize_stem(re.sub(rf"{DATA_FILE_EXTENSION.pattern}|\.gz$", "", dataset.name))


def _sanitize_stem(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[:MAX_STEM_LENGTH].strip("_.-") or "series"
