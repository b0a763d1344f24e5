"""Loads a source's bytes within the size limits, decompresses them and converts them to UTF-8."""

import codecs
import errno
import gzip
import io
import mmap
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa

from ldaad_core.errors import InputError
from ldaad_core.tables import limits
from ldaad_core.tables.table import Guess

FileContent = bytes | mmap.mmap
MIN_MAPPED_BYTES = 1 << 23
_BLOCK_BYTES = 1 << 18
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x19]")
Source = str | os.PathLike[str] | bytes
_DETECTED_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
ENCODING_CHOICES = ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "shift_jis", "gb18030")


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    """Raise `InputError` in place of an allocation or thread creation failure."""
    try:
        yield
    except (MemoryError, RuntimeError, pa.ArrowException) as error:
        # Under a memory limit, thread creation is often the first operation to fail.
        if not isinstance(error, MemoryError) and "thread" not in str(error):
            raise
        raise InputError(
            "The file does not fit in the memory that is free. Split it, or keep fewer columns."
        ) from None


def load_source(source: Source) -> FileContent:
    """Return the bytes of `source`, decompressed if they are gzip."""
    data = _read_file(Path(source)) if isinstance(source, str | os.PathLike) else bytes(source)
    limits.check_file_size(len(data))
    try:
        return _decompress_gzip(data[:]) if data[:2] == b"\x1f\x8b" else data
    except OSError, EOFError, zlib.error:
        raise InputError("The file is damaged or cut short. Save or download it again.") from None


def _read_file(path: Path) -> FileContent:
    try:
        size = path.stat().st_size
        limits.check_file_size(size)
        with path.open("rb") as file:
            is_large = size > MIN_MAPPED_BYTES
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError from None
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def split_blocks(data: FileContent) -> list[np.ndarray]:
    """Return uint8 views of `data` that fit in the CPU cache."""
    raw = np.frombuffer(data, np.uint8)
    return [raw[start : start + _BLOCK_BYTES] for start in range(0, len(raw), _BLOCK_BYTES)]


def _decompress_gzip(data: bytes) -> bytes:
    # The gzip trailer's size wraps at 4 GiB, so stream once to measure the output.
    if len(data) * 1032 > limits.MAX_UNPACKED_BYTES:  # Deflate's greatest ratio.
        limits.check_unpacked_size(int.from_bytes(data[-4:], "little"))
        with gzip.open(io.BytesIO(data)) as stream:
            while stream.read(1 << 22):
                limits.check_unpacked_size(stream.tell())
    return gzip.decompress(data)


def convert_to_utf8(data: FileContent, encoding: str | None) -> tuple[FileContent, Guess]:
    """Return `data` as UTF-8 without a byte-order mark, and its original encoding."""
    is_guessed, encoding = encoding is None, encoding or _detect_encoding(data)
    if encoding != "utf-8" or not is_guessed:
        data = _transcode_to_utf8(data, encoding)
    prefix = data[:4096]
    if len(_CONTROL_CHARACTER.findall(prefix)) > 2 + len(prefix) / 20:
        raise _make_unknown_format_error()
    choices = tuple(dict.fromkeys((*ENCODING_CHOICES, encoding)))
    return data[3:] if prefix[:3] == codecs.BOM_UTF8 else data, Guess("encoding", encoding, choices)


def _detect_encoding(data: FileContent) -> str:
    # Leading and trailing ASCII blocks do not affect detection, so they are not decoded.
    non_ascii_indices = [
        index for index, block in enumerate(split_blocks(data)) if block.max() > 127
    ] or [0]
    # The language heuristics misjudge numeric tables and can rank cp1252 above UTF-8.
    # With `chunk_size=1`, only whether the whole input decodes affects the ranking.
    best = charset_normalizer.from_bytes(
        data[non_ascii_indices[0] * _BLOCK_BYTES : (non_ascii_indices[-1] + 1) * _BLOCK_BYTES],
        steps=1,
        chunk_size=1,
        threshold=10,
        cp_isolation=_DETECTED_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if best is None:
        raise _make_unknown_format_error()
    return best.encoding.replace("_", "-")


def _transcode_to_utf8(data: FileContent, encoding: str) -> bytes:
    try:
        return str(data, encoding).encode()
    except UnicodeError as error:
        raise InputError(f"The file is not {encoding} ({error}). Set another encoding.") from None


def _make_unknown_format_error() -> InputError:
    return InputError(
        "The file is not a table in a known format or encoding. Save it as CSV in UTF-8, xlsx, "
        "Parquet or JSON Lines, or set its encoding, such as utf-16-le or shift_jis."
    )
