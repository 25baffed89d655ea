"""Tables that come through a pipe."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import occbench
from occbench.cli import app
from occbench.datasets.tables.opening import open_table

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX pipes and signals"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

MAIN = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    "from occbench.cli import main; main()"
)
PATIENCE = 120  # Seconds, after which a test that would hang fails.


@pytest.fixture
def model(readings, folder):
    (model := occbench.fit(readings(200), "iforest")).save("model")
    return model


@contextmanager
def scoring():
    command = [sys.executable, "-c", MAIN, "score", "model", "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        (watchdog := threading.Timer(PATIENCE, process.kill)).start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


@contextmanager
def pipe():
    """Yield a pipe's name and its other end, which a reader that waits too long finds closed."""
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb", buffering=0) as end:
        (watchdog := threading.Timer(PATIENCE, end.close)).start()
        try:
            yield f"/dev/fd/{reading}", end
        finally:
            watchdog.cancel()
            os.close(reading)


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_each_verdict_comes_before_the_next_row_and_is_the_files(model, readings, dialect):
    table = readings(4, seed=1)
    table.loc[0, ["load", "temp", "drift"]] = 5e6, 21.375, 1  # Its decimal mark is ambiguous.
    table.to_csv("new.csv", index=False, float_format="%.8g", **dialect)
    occbench.score_file(model, "new.csv", "scored.csv")
    heading, *rows = Path("new.csv").read_bytes().splitlines(keepends=True)
    with scoring() as process:
        process.stdin.write(heading + rows[0])
        lines = [process.stdout.readline(), process.stdout.readline()]
        for row in rows[1:]:
            process.stdin.write(row)
            lines.append(process.stdout.readline())
        assert b"".join(lines) == Path("scored.csv").read_bytes()
        if dialect:
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(rows[0])
        status, errors = process.wait(), process.stderr.read()
    # Ctrl-C ends a stream as its end would, and a reader that has left is no error to print.
    assert (status, b"of 4 rows" in errors, bool(errors)) == (not dialect, *[bool(dialect)] * 2)


STREAMS = {
    "decimal commas": ("a;b\n", ["1,5;2,25\n", "3;4,5\n"]),
    "commas in the headings": ("Log, March\n\nt;a;b;c, d, e\n", ["1;1,5;2,25;3,5\n"]),
    "a title with numbers": ("Station,North\nSerial,1234\nRate,10\na,b\n", ["1,2\n", "3,4\n"]),
    "spaces": ("# a b\n", ["1.5  2\n", "3 4\n"]),
    "only text": ("a\tb\n", ["open\tleft\n", "shut\tleft\n"]),
    "units": ("t,a,b\n-,°C,1\n", ["10:15,1,2\n", "10:16,,\n"]),
    "units in the cells": ("a,b\n", ["21.5 °C,3 kW\n", "22 °C,4 kW\n"]),
    "an outage first": ("t,a,b\n", ["2024-03-01,,\n", "2024-03-02,1,2\n"]),
    "rows that are none": ("a,b\n", ["1,2\n\n,\n", "3,4\na,b\n", '5,"6\n7"\n']),
    "a row cut short": ("a,b\n", ["1,2\n3,", "4\n"]),
    "old mac": ("a,b\r", ["1,2\r", "3,4\r"]),
    "campbell": (
        '"TOA5","Roof","CR6","41","Std.9","CPU:r","331","Min"\r\n"TIMESTAMP","RECORD","a","b"\r\n'
        '"TS","RN","Volts",""\r\n"","","Min","Smp"\r\n',
        ['"2024-03-01 10:00:00",0,12.5,3\r\n', '"2024-03-01 10:01:00",1,12.5,"NAN"\r\n'],
    ),
    "influxdb": (
        "#group,false,false,false,false\n#default,_result,,,\n,result,table,a,b\n",
        [",,0,1.5,2\n\n#group,false,false,false,false\n,result,table,a,b\n", ",,1,2.5,3\n"],
    ),
}


def cells_of(block):
    return list(zip(block.lines, *(column.to_pylist() for column in block.columns), strict=True))


def as_streamed(top, rows, names, encoding="utf-8"):
    with pipe() as (name, end):
        end.write((top + rows[0]).encode(encoding))
        table = open_table(name, names)
        read = cells_of(next(table.blocks))
        for row in rows[1:]:
            end.write(row.encode(encoding.replace("utf-16", "utf-16-le")))
            read += cells_of(next(table.blocks))
        assert not end.closed
        end.close()
        assert not list(table.blocks)
    return table.names, read


def as_file(text, encoding="utf-8"):
    Path("table.csv").write_text(text, encoding, newline="")
    return (table := open_table("table.csv")).names, cells_of(table.whole())


@pytest.mark.parametrize("way", STREAMS)
def test_a_block_comes_as_soon_as_its_row_has(folder, way):
    top, rows = STREAMS[way]
    assert as_streamed(top, rows, ["a", "b"]) == as_file(top + "".join(rows))


@pytest.mark.parametrize("way", STREAMS)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_stream_may_pause_after_any_byte(folder, monkeypatch, way, encoding):
    text = STREAMS[way][0] + "".join(STREAMS[way][1])
    pieces = (bytes([byte]) for byte in text.encode(encoding))
    monkeypatch.setattr("occbench.datasets.tables.text_lines._arrivals", lambda _: pieces)
    table, (names, rows) = open_table("-", ["a", "b"]), as_file(text)
    assert table.names == names
    assert [row[1:] for row in cells_of(table.whole())] == [row[1:] for row in rows]


def test_a_stream_may_be_utf_16_or_have_no_headings(folder):
    rows = ["1.5,Zürich\n", "2,Köln\n"]
    assert as_streamed("a,b\n", rows, ["a", "b"], "utf-16") == as_file("a,b\n" + "".join(rows))
    assert as_streamed("", rows, ["column 1", "column 2"]) == as_file("".join(rows))


def test_rows_that_have_arrived_are_one_block_and_totals_are_no_row():
    with pipe() as (name, end):
        end.write(b"a,b\n" + b"".join(b"%d,1.5\n" % n for n in range(500)) + b"Total,750\n")
        table = open_table(name, ["a", "b"])
        assert len(next(table.blocks).lines) == 500
        end.close()
        assert not list(table.blocks)


def test_a_missing_column_is_reported_while_the_pipe_is_open(model):
    with pipe() as (name, end):
        end.write(b"load,temp,site\n5e6,20,Oslo\n")
        with pytest.raises(ValueError, match="named 'drift'"):
            occbench.score(model, name)
        assert not end.closed


def test_a_decimal_comma_that_later_rows_disprove_stops_the_stream(model, monkeypatch):
    pieces = iter([b"load;temp;drift;site\n5,000;20;0;Oslo\n", b"1,500.5;20;0;Oslo\n"])
    monkeypatch.setattr("occbench.datasets.tables.text_lines._arrivals", lambda _: pieces)
    with pytest.raises(ValueError, match=r"'5,000' in the column 'load'.* it was misread"):
        occbench.score(model, "-")


def test_a_fifo_is_text_whatever_its_name(model, readings):
    (table := readings(3_000, seed=1)).to_csv("new.csv", index=False)
    os.mkfifo("queue")
    threading.Thread(target=table.to_csv, args=["queue"], kwargs={"index": False}).start()
    pd.testing.assert_frame_equal(occbench.score(model, "queue"), occbench.score(model, "new.csv"))


@pytest.mark.parametrize("command", ["fit", "scan"])
def test_the_other_commands_take_standard_input_too(readings, folder, command):
    readings(120).to_csv("new.csv", index=False)
    options = ["--detector", "iforest", "--out", "out.csv"]
    piped = CliRunner().invoke(app, [command, "-", *options], input=Path("new.csv").read_bytes())
    expected = CliRunner().invoke(app, [command, "new.csv", *options]).stdout
    assert piped.exit_code == 0 and piped.stdout == expected.replace("new.csv", "standard input")


def test_an_empty_pipe_says_so(model):
    result = CliRunner().invoke(app, ["score", "model", "-"], input="")
    assert str(result.exception) == "standard input is empty"
