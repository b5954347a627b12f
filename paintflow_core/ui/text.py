"""Show users' words as they were typed. Streamlit reads Markdown in labels, captions and messages."""

import re
import string

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
# Streamlit finds links, emoji codes, arrows and icons after it has read the escapes. A word joiner, which has no
# width, breaks up each of those patterns.
_PATTERNS = re.compile(r"(?<=:)(?=\S)|(?<=www)(?=\.)|(?<=\S)(?=@)|(?<=[-<>~])(?=[-=>])", re.IGNORECASE)


def plain(words: str) -> str:
    """Markdown that shows `words` literally, on one line."""
    apart = _PATTERNS.sub("\u2060", " ".join(words.split()))
    return _PUNCTUATION.sub(r"\\\g<0>", apart)
