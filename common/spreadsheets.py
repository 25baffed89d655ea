"""Write CSV that no spreadsheet will run: what would be a formula gains a leading apostrophe."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"[ \t\n\f\r]*[=+\-@]|[\t\r]"
# These start like a formula, but hold nothing that could be run.
_HARMLESS = r"(?i)^\s*[+-]+[\d\s.,'’%\p{Sc}]*(e[+-]?\d+|inf|infinity)?\s*$"
# Text that looks escaped already is escaped again, so that every text can be read back.
_ESCAPED = rf"'({_FORMULA}|')"


def escaped(cells: Any) -> Any:
    """Escape an Arrow array of text."""
    is_risky = pc.and_not(
        pc.match_substring_regex(cells, f"^({_FORMULA}|{_ESCAPED})"),
        pc.match_substring_regex(cells, _HARMLESS),
    )
    return pc.if_else(is_risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescaped(text: str) -> str:
    return text[1:] if re.match(_ESCAPED, text) else text


def csv_text(frame: Any) -> str:
    """Return a DataFrame as CSV."""
    words = frame.select_dtypes(exclude="number")
    values = {*frame.columns, *(value for name in words for value in words[name].unique())}
    texts = [value for value in values if isinstance(value, str)]
    pairs = zip(texts, escaped(pa.array(texts, pa.string())).to_pylist(), strict=True)
    if changes := {text: safe for text, safe in pairs if safe != text}:
        frame = frame.assign(**{name: words[name].replace(changes) for name in words})
    return frame.rename(columns=changes).to_csv(index=False, lineterminator="\n")
