import io

import pandas as pd
import pyarrow as pa
import pytest

from occbench.common.spreadsheets import csv_text, escaped, unescaped

RISKY = ["=1+1", "@SUM(A1)", "-2+3", " +cmd|x", "\tx", "\r=1"]
HARMLESS = ["", "a=b", "-1.5e3", "+5%", "'tis", "-"]


def test_only_what_could_run_is_escaped():
    assert escaped(pa.array(RISKY + HARMLESS)).to_pylist() == [f"'{t}" for t in RISKY] + HARMLESS


def test_every_text_reads_back():
    texts = [prefix + text for text in RISKY + HARMLESS for prefix in ("", "'", "''")]
    assert list(map(unescaped, escaped(pa.array(texts)).to_pylist())) == texts


@pytest.mark.parametrize("text", ["=1", "-5", "+x", "@", "\tx", "\rx", "'tis"])
def test_what_format_1_escaped_reads_back(text):
    assert unescaped(f"'{text}") == text


def test_headings_and_mixed_columns_are_escaped():
    frame = pd.DataFrame({"=a": ["=1", "'=1", None, 3], "b": [-1, -2, -3, -4]})
    read = pd.read_csv(io.StringIO(csv_text(frame)), keep_default_na=False)
    assert read.to_dict("list") == {"'=a": ["'=1", "''=1", "", "3"], "b": [-1, -2, -3, -4]}
