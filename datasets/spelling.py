"""One spelling for a heading, a category or a class that people type in several ways."""

import re
import unicodedata


def canonical(value: object) -> str:
    """Ignore letter case, spacing, Unicode form, a final full stop, and the zero in "1.0"."""
    words = unicodedata.normalize("NFKC", str(value)).replace("\0", "").casefold().split()
    return re.sub(r"^([+-]?\d+)[.,]0+$", r"\1", " ".join(words).removesuffix("."))
