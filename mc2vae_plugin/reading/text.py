"""Turn a file's bytes into text."""

import gzip
from itertools import islice
from pathlib import Path

from mc2vae_plugin.limits import MAX_TEXT_BYTES, refuse_above

_PIECE = 1 << 22


def read_text(path: Path) -> str:
    """Return a file's text, be it UTF-8, UTF-16 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    too_large = (f"bytes of text in {str(path)!r}", "Save it as Parquet, which is streamed.")
    refuse_above(MAX_TEXT_BYTES, path.stat().st_size, *too_large)
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            # In pieces, as one bounded read would reserve the whole limit however small the file.
            pieces = iter(lambda: file.read(_PIECE), b"")
            raw = b"".join(islice(pieces, MAX_TEXT_BYTES // _PIECE + 1))
    else:
        raw = path.read_bytes()
    refuse_above(MAX_TEXT_BYTES, len(raw), *too_large)
    text = raw and UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
    if text and "\0" in text:
        raise ValueError("it holds bytes that are not text in UTF-8, UTF-16 or Windows-1252")
    return (text or "").rstrip("\x1a")
