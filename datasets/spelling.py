"""One spelling for a heading, a category or a class that people type in several ways."""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from occbench.common.wording import first_few

FLAGS = {"false": "0", "true": "1"}


def canonical(value: object, merges_thousands: bool = False) -> str:
    """Ignore case, spacing, Unicode form, a final full stop and the zero in "1.0". True is 1.

    "1,000" and "1.000" may be a thousand, so they keep their zeros.
    """
    return _canonical(str(value), merges_thousands)


@lru_cache(4096)  # Every record has the same headings.
def _canonical(spelling: str, merges_thousands: bool) -> str:
    words = unicodedata.normalize("NFKC", spelling).replace("\0", "").casefold().split()
    text = " ".join(words).removesuffix(".")
    if merges_thousands or not re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]000", text):
        text = re.sub(r"^([+-]?\d+)[.,]0+$", r"\1", text)
    return FLAGS.get(text, text)


def words(heading: str) -> str:
    """Turn "patientID" and "Patient_id" alike into "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()


def natural_order(name: object) -> str:
    """A key that sorts "x2" before "x10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), canonical(name))


def printable(text: str) -> str:
    shown = text if len(text) <= 60 else text[:59] + "…"
    return shown if shown.isprintable() else repr(shown)


def quoted(name: str) -> str:
    """A heading as it would be typed after an option."""
    return shlex.quote(name) if name.isprintable() else repr(name)


def some(names: Sequence[object], most: int = 5) -> str:
    """List the first few of a user's names, each made safe to print."""
    return first_few([printable(str(name)) for name in names], most)
