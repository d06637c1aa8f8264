"""One spelling for texts that look the same, since some tokenizers would tell them apart."""

import re
import unicodedata

import pyarrow as pa

_NO_BREAK_SPACES = re.compile(" *[\u00a0\u202f][ \u00a0\u202f]*")


def tidied(texts: pa.Array) -> pa.Array:
    """With accents composed, plain spaces for no-break ones, and none at the ends."""
    return pa.array(map(_tidy, texts.to_pylist()), pa.string())


def _tidy(text: str) -> str:
    if not text.isascii():
        text = _NO_BREAK_SPACES.sub(" ", unicodedata.normalize("NFC", text))
    return text.strip()
