"""Users' tables, as people really save them."""

import csv
import gzip
import io
import json
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import occbench
from occbench.datasets import limits, load_file
from occbench.datasets.schema import Field, Schema
from occbench.datasets.tables import text_lines
from occbench.datasets.tables.features import read_features
from occbench.datasets.tables.opening import open_table
from occbench.datasets.tables.reading import FeatureReader
from occbench.models.model_file.serialisation import rebuilt

HEADINGS = ["load", "site", "temp", "status"]
ROWS = [
    [1234.5, "Zürich", -1.25, "ok"],
    [87.0, "São Paulo", 20.5, "ok"],
    [2500.75, "Zürich", "", "fault"],
    [903.0, "Oslo, Norway", 3.0, "ok"],
    [1100.0, "São Paulo", 0.125, "fault"],
]
X = [[1234.5, 2, -1.25], [87, 1, 20.5], [2500.75, 2, np.nan], [903, 0, 3], [1100, 1, 0.125]]
LABELS = ["ok", "ok", "fault", "ok", "fault"]
nan = np.nan


def as_csv(rows=(HEADINGS, *ROWS), number=str, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(
        [number(cell) if isinstance(cell, float) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def load(tmp_path):
    def load(content, label="status", name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_file(tmp_path / name, label, **options)

    return load


@pytest.fixture
def column(load):
    """Read one column beside a plain one, and return its values, if it is used, and the reading."""

    def column(cells, heading="a", delimiter=","):
        rows = [[cell, place % 3, "ok"] for place, cell in enumerate(cells)]
        dataset = load(as_csv([[heading, "zz", "status"], *rows], delimiter=delimiter))
        return dataset.X[:, 0] if dataset.X.shape[1] == 2 else None, dataset.reading

    return column


def assert_clean(dataset):
    assert_array_equal(dataset.X, X)
    assert dataset.labels.tolist() == LABELS
    assert (dataset.categorical, dataset.needs_preparing) == ((1,), True)


SAVED = {
    "clean": as_csv(),
    "byte-order mark": as_csv().encode("utf-8-sig"),
    "utf-16 with tabs": as_csv(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "windows-1252": as_csv().encode("cp1252"),
    "old mac": as_csv(lineterminator="\r"),
    "bars": as_csv(delimiter="|"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "semicolons": as_csv(delimiter=";"),
    "decimal commas": as_csv(number=european, delimiter=";").encode("cp1252"),
    "quoted decimal commas": as_csv(number=european),
    "spaced thousands": as_csv(number=lambda n: european(n).replace(".", "\xa0"), delimiter=";"),
    "money": as_csv(number=lambda n: f"${n:,}" if n > 0 else f"(${-n})"),
    "typographic minus": as_csv().replace("-", "−"),
    "spaces": as_csv(quoting=csv.QUOTE_ALL).replace('","', ' ", "'),
    "letter case": as_csv().replace("status", "Status ").replace("Zürich", "ZU\u0308RICH", 1),
    "titles": "Plant report, March\n\n" + as_csv(),
    "separator line": "sep=;\n" + as_csv(number=european, delimiter=";"),
    "export details": "Rows,5,12,\nBy,Ops,,\n" + as_csv(),
    "group headings": as_csv([["Input", "", "", "Output"], HEADINGS, *ROWS]),
    "units": as_csv([HEADINGS, ["kg", "", "°C", ""], *ROWS]),
    "dashes for units": as_csv([HEADINGS, ["-", "", "-", ""], *ROWS]),
    "units and dashes": as_csv([HEADINGS, ["kg", "-", "[°C]", "-"], *ROWS]),
    "one unit": as_csv([HEADINGS, ["", "", "°C", ""], *ROWS]),
    "units of every column": as_csv([HEADINGS, ["1", "name", "Deg C", "flag"], *ROWS]),
    "underlined headings": as_csv([HEADINGS, ["----", "--", "-----", "==="], *ROWS]),
    "units in the cells": as_csv(number=lambda n: f"{n} kW"),
    "units after decimal commas": as_csv(number=lambda n: f"{european(n)}m³/h", delimiter=";"),
    "totals with units": as_csv([HEADINGS, *ROWS, ["", "Total", 2.5, ""]], lambda n: f"{n} kg"),
    "two reports joined": "".join(
        as_csv([["Report"], HEADINGS, ["kg", "", "°C", ""], *rows]) for rows in (ROWS[:3], ROWS[3:])
    ),
    "blank rows": as_csv([HEADINGS, [], *ROWS[:2], [" "], [""] * 4, *ROWS[2:], []]),
    "totals": as_csv([HEADINGS, *ROWS, ["Total", "", 22.375, ""]]),
    "totals among blanks": as_csv([HEADINGS, *ROWS, [""] * 4, ["Sum:", "", 22, ""], [""] * 4]),
    "two files joined": as_csv([HEADINGS, *ROWS[:3], HEADINGS, *ROWS[3:]]),
    "trailing separators": as_csv([HEADINGS, *([*row, ""] for row in ROWS)]),
    "reversed columns": as_csv([row[::-1] for row in [HEADINGS, *ROWS]]),
    "spaces between columns": as_csv(delimiter=" ", quoting=csv.QUOTE_NONNUMERIC),
    "R's row names": as_csv([HEADINGS, *([f"r{at}", *row] for at, row in enumerate(ROWS))]),
    "a column repeated": as_csv([[*row, row[0]] for row in [HEADINGS, *ROWS]]),
    "padded with NUL": as_csv().replace("Zürich", "Zürich\0", 1),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_text_file_gives_the_clean_result(load, way):
    assert_clean(load(SAVED[way]))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be"])
def test_the_encoding_is_found_wherever_the_accents_are(load, monkeypatch, encoding):
    monkeypatch.setattr(text_lines, "PART_BYTES", 64)
    for padding in range(64, 128, 7):
        text = "\ufeff" * (encoding == "utf-16-be") + "x" * padding + "\r\n" + as_csv()
        assert_clean(load(text.encode(encoding)))


def test_a_workbook_gives_the_clean_result(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["See the next sheet"])
    sheet = workbook.create_sheet("data")
    for row in [[], ["Report"], [*HEADINGS, "when"], *([*row, date(2024, 1, 2)] for row in ROWS)]:
        sheet.append([None, *row])
    sheet["B5"], sheet["D6"] = "87", "#DIV/0!"
    workbook.save(tmp_path / "table.XLSX")
    assert_clean(dataset := load_file(tmp_path / "table.XLSX", "status"))
    assert "Read the sheet 'data'" in dataset.reading
    assert "titles above line 3" in dataset.reading


def test_parquet_gives_the_clean_result(tmp_path):
    frame = pd.read_csv(io.StringIO(as_csv())).astype({"site": "category", "temp": "float32"})
    frame = frame.assign(when=pd.Timestamp("2024-01-02", tz="UTC")).set_axis([9, 4, 7, 1, 2])
    frame.to_parquet(tmp_path / "table.parquet")
    assert_clean(load_file(tmp_path / "table.parquet", "status"))


def test_npz_needs_no_label_and_keeps_its_columns_in_order(tmp_path):
    rows = np.random.default_rng(0).normal(size=(6, 12))
    np.savez(tmp_path / "table.npz", X=rows, y=np.array([[0.0], [1], [0], [0], [1], [0]]))
    assert_array_equal(load_file(tmp_path / "table.npz").scenario([0]).anomalous, rows[[1, 4]])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.eye(3)}, "name the label column"),
        ({"data": np.eye(3)}, "no array named X"),
        ({"X": np.eye(3), "y": [0, 1]}, "3 rows in X but 2 labels"),
        ({"X": np.eye(3).astype(object), "y": [0, 1, 0]}, "cannot be read"),
    ],
)
def test_a_faulty_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "table.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        load_file(tmp_path / "table.npz")


def test_a_file_with_no_headings_loses_no_row(load):
    assert_clean(dataset := load(as_csv(ROWS), label="column 4"))
    assert "no headings" in dataset.reading


def test_numbers_can_be_headings(load):
    assert_clean(load(as_csv([[0, 1, 2, "status"], *ROWS])))


@pytest.mark.parametrize("first", [["", "Oslo", "n/a", "ok"], ["ERR", "Oslo", "ERR", "ok"]])
def test_a_first_row_without_numbers_is_still_data(load, first):
    assert len(load(as_csv([HEADINGS, first, *ROWS])).X) == 6


def test_a_loggers_details_are_titles_although_they_are_as_wide_as_its_rows(tmp_path):
    rows = "".join(f"2024-03-01 10:0{n},{n / 4}\n" for n in range(9))
    (tmp_path / "log.csv").write_text("Station,North\nSerial,1234\nTime,Temp\n" + rows)
    table = open_table(tmp_path / "log.csv")
    assert (table.names, len(table.whole().lines)) == (["Time", "Temp"], 9)


@pytest.mark.parametrize("name", ["flow", None])
def test_a_series_that_pandas_saved_with_its_times_keeps_its_heading(tmp_path, name):
    times = pd.date_range("2024-03-01", periods=9)
    pd.Series(np.arange(9) / 4, times, name=name).to_csv(tmp_path / "log.csv")
    dataset = read_features(tmp_path / "log.csv")
    assert (dataset.column_names, len(dataset.X)) == ((name or "0",), 9)


def test_titles_and_dashes_are_found_above_cells_that_all_have_units(tmp_path):
    rows = "".join(f"{n}.5 °C,{n * 3} kW\n" for n in range(9))
    (tmp_path / "log.csv").write_text("Plant,North\n\na,b\n-,-\n" + rows, encoding="utf-8")
    dataset = read_features(tmp_path / "log.csv")
    assert (dataset.column_names, dataset.X[0].tolist()) == (("a", "b"), [0.5, 0])


def toa5(width, n_rows, units="Deg C"):
    title = ["TOA5", "Roof", "CR1000", "4021", "CR1000.Std.32", "CPU:roof.CR1", "3311", "Minute"]
    headings = ["TIMESTAMP", "RECORD", *(f"T({at})" for at in range(width))]
    top = [title, headings, ["TS", "RN", *[units] * width], ["", "", *["Avg"] * width]]
    rows = [[f"2024-03-01 10:{n:02}:00", n, *[n / 4] * width] for n in range(n_rows)]
    return headings, as_csv(top + rows, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")


@pytest.mark.parametrize("units", ["Deg C", "unitless", ""])
@pytest.mark.parametrize("n_rows", [1, 2, 40])
@pytest.mark.parametrize("width", [1, 3, 6, 12])
def test_a_campbell_loggers_four_top_rows_give_its_headings(tmp_path, width, n_rows, units):
    headings, text = toa5(width, n_rows, units)
    (tmp_path / "roof.dat").write_text(text, newline="")
    table = open_table(tmp_path / "roof.dat")
    assert (table.names, table.whole().lines.tolist()) == (headings, [*range(5, 5 + n_rows)])


def influx(field, number, tag="host"):
    return (
        "#group,false,false,false,false,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,double,string,string\n"
        f"#default,_result,,,,,\n,result,table,_time,_value,_field,{tag}\n"
        + "".join(f",,{number},2024-03-01T10:0{n}:00Z,{n / 4},{field},a\n" for n in range(6))
        + "\n"
    )


def test_influxdbs_annotations_and_table_numbers_are_no_data(tmp_path):
    (path := tmp_path / "query.csv").write_text(influx("cpu", 0) + influx("disk", 1))
    dataset = read_features(path)
    assert dataset.column_names == ("_field", "_value", "host")
    assert_array_equal(dataset.X[:, :2], [[field, n / 4] for field in (0, 1) for n in range(6)])
    path.write_text(influx("cpu", 0) + influx("disk", 1, tag="path"))
    with pytest.raises(ValueError, match="line 15, starts a table with other columns"):
        read_features(path)


@pytest.mark.parametrize("first", [["-", "-", "-"], ["UTC", "", ""], ["s", "1/min", "10^3/µL"]])
def test_a_row_without_a_time_below_the_headings_is_units(tmp_path, first):
    rows = [["2024-03-01 09:59", "-", "-"], *([f"2024-03-01 10:0{n}", n, 0.5] for n in range(5))]
    (tmp_path / "log.csv").write_text(as_csv([["time", "a", "b"], first, *rows]))
    assert open_table(tmp_path / "log.csv").whole().lines.tolist() == [3, 4, 5, 6, 7, 8]


def test_a_first_row_with_a_word_among_numbers_is_not_the_headings(load):
    rows = [["<LOD", "Oslo", "ok"], *([n / 4, "Bern", "ok"] for n in range(9))]
    text = pd.DataFrame(rows, columns=["lead", "site", "status"]).to_csv()
    assert len(load(text).X) == 10


def test_a_first_row_that_rises_like_the_others_is_not_the_headings(load):
    rows = [[*row, "ok"] for row in np.random.default_rng(0).random((6, 9)).cumsum(axis=1)]
    assert len(load(as_csv(rows), label="column 10").X) == 6


@pytest.mark.parametrize("last", [["Total", 2, "fault"], ["average", 2, 1]])
def test_a_last_row_whose_category_sounds_like_totals_is_data(load, last):
    assert len(load(as_csv([["a", "b", "status"], ["BP", 1, 0], ["Eni", 3, 0], last])).X) == 3


def test_target_leakage_is_left_out_and_reported(load):
    faults = ["none"] * 30 + ["heat", "wear"] * 5
    rows = [[kind, n % 3, n / 7, kind == "none"] for n, kind in enumerate(faults)]
    reading = load(as_csv([["kind", "shift", "load", "status"], *rows])).reading
    assert reading.count("target leakage") == 1
    assert "kind    left out: target leakage" in reading


@pytest.mark.parametrize("line", [2, 4, 6])
@pytest.mark.parametrize("row", [[1, 5, "Oslo", 2, "ok"], [1, 5, "Oslo", 2, ""], [1, 2, "ok"]])
def test_a_row_with_a_cell_too_many_or_too_few_never_shifts_columns(load, line, row):
    rows = [HEADINGS, *ROWS]
    rows.insert(line - 1, row)
    with pytest.raises(ValueError, match=f"line {line}, has {len(row)} cell.* the table has 4"):
        load(as_csv(rows))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        (as_csv([HEADINGS]), "headings but no rows"),
        (as_csv([HEADINGS, *([7, *row] for row in ROWS)]), "line 2, has 5 cell"),
        (as_csv() + '1,"Oslo,2,ok\n3,Oslo,4,ok\n', "line 7, has a quotation mark"),
        (as_csv().replace("temp", "load"), "2 columns named 'load'"),
        (as_csv().replace("status", "state"), "named 'status'; did you mean 'state'"),
        ("a;status\n1.234;ok\n950;ok\n", r"'1\.234' in the column 'a'.*thousands"),
        ('a,status\n"1,234",ok\n950,ok\n', "'1,234' in the column 'a'.*thousands"),
        ("a;b;status\n5,155;2.5;ok\n3,389;3;ok\n", "'5,155' in the column 'a'.*thousands"),
        ("status\n1,5\n2,25\n3,5\n", "one column with decimal commas"),
        ("status\n1,5 kg\n2,25 kg\n3,5 kg\n", "one column with decimal commas"),
        ("id,status\n1,ok\n2,ok\n", "no column to learn from"),
        (as_csv().encode("utf-16-le"), "save it as UTF-8"),
        (bytes(range(256)), "save it as UTF-8"),
        (gzip.compress(as_csv().encode()), "is binary"),
    ],
)
def test_a_broken_or_ambiguous_file_gets_its_cause(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(load, suffix):
    with pytest.raises(ValueError, match="cannot be read as"):
        load(as_csv(), name=f"table.{suffix}")


@pytest.mark.parametrize(
    ("cells", "values", "remark"),
    [
        (["1", "NA", "?", "#N/A", "-", "2.5"], [1, nan, nan, nan, nan, 2.5], "4 empty"),
        (["1", "broken", "3", "2"], [1, nan, 3, 2], "'broken' on line 3"),
        (["1", "inf", "-Infinity"], [1, np.inf, -np.inf], "2 infinite"),
        (["5%", "12.5 %", "1E2"], [0.05, 0.125, 100], "numbers"),
        (["1.234", "950", "２"], [1.234, 950, 2], "numbers"),
        (range(90_000, 0, -2_000), range(90_000, 0, -2_000), "if it is an ID, give --ignore a"),
        (["0", "0", "0"], [0, 0, 0], "always 0"),
        (["1", "2", "4+", "4+", "1.0"], [0, 1, 2, 2, 0], "3 categories"),
        (["TRUE", "false", "", "True"], [1, 0, nan, 1], "numbers; 1 empty"),
        (["€1500", "−2", "€ 3"], [1500, -2, 3], "numbers"),
        (["1", "2", "≥5", "≥5"], [0, 1, 2, 2], "1, 2, ≥5"),
        (["0 days 00:01:00", "1 day, 0:00:01", "2h 30min", "PT5S"], [60, 86401, 9e3, 5], "numbers"),
        (["fine", "Fine"], [0, 0], "always fine"),
        (["x", "", "", "x"], [0, nan, nan, 0], "2 empty"),
    ],
)
def test_cells_are_read_and_the_user_is_told(column, cells, values, remark):
    read, reading = column(cells)
    assert_allclose(read, values)
    assert remark in reading


def test_other_columns_settle_an_ambiguous_decimal_mark(load):
    assert load("a;b;status\n1.234;2,5;ok\n950;3;ok\n").X[0].tolist() == [1234, 2.5]
    assert load("a;b;status\n1.234;2.5;ok\n950;3;ok\n").X[0].tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("heading", "cells", "why"),
    [
        ("", [8, 3, 41], "a row number"),
        ("a", np.random.default_rng(0).permutation(12) + 100, "a row number"),
        ("a", [n for n in range(40) if n % 17], "a row number"),
        ("time", 1_700_000_000 + np.arange(25) ** 2, "dates or times"),
        ("input_is_anomaly", [0, 1, 0], "it looks like a label"),
        ("nearest_kernel", [0, 4, 0], "an earlier model's scores"),
        ("customerID", [51, 7, 903, 7], "an ID"),
        ("a", [f"Note {letter}" for letter in "abcdefgh"], "free text"),
        ("a", ["2024-01-31T10:00:00Z", "2024-01-31T10:00:00Z"], "dates"),
        ("a", ["31.01.2024", "1/2/24", "31 Jan 2024"], "dates"),
        ("a", ["09:15:00", "23:59:59"], "dates or times"),
        ("run_id", [7, 7, 7], "an ID"),
        ("a", ["", "NA"], "empty"),
        ("Is_Anomaly", [0, 1, 0], "it looks like a label"),
    ],
)
def test_columns_that_are_not_features_are_left_out_with_the_reason(column, heading, cells, why):
    read, reading = column(cells, heading)
    assert read is None
    assert f"left out: {why}" in reading


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("meter", [n for n in range(40) if n % 3]),
        ("response_time_ns", 1.5e9 + np.arange(25) ** 3),
        ("NO", [3, 9, 3, 4]),
        ("pipe ID", [1.5, 2.5, 9]),
        ("cycle time", [310, 295, 402]),
        ("sales to date", [1.5, 2.5, 9]),
        ("price", np.sort(np.random.default_rng(0).choice(10**4, 50, replace=False))),
    ],
)
def test_a_measurement_that_resembles_an_id_or_a_date_is_kept(column, heading, cells):
    assert_array_equal(column(cells, heading)[0], cells)


def test_an_id_with_few_values_is_a_category(column):
    assert_array_equal(column([17, 4, 17, 4, 17], "machine_id")[0], [0, 1, 0, 1, 0])


def test_ignored_columns_are_matched_in_any_case_and_must_exist(load):
    assert load(as_csv(), ignore=["SITE"]).categorical == ()
    with pytest.raises(ValueError, match="did you mean 'site'"):
        load(as_csv(), ignore=["sight"])


def test_rows_with_no_label_are_neither_normal_nor_anomalous(load):
    dataset = load(as_csv([HEADINGS, *ROWS, [1, "Zürich", 2, ""], [1, "Zürich", 2, "n/a"]]))
    assert_clean(dataset)
    assert "Skipped 2 row(s) with no label, the first on line 7" in dataset.reading


def test_none_can_be_a_class(load):
    assert len(load(as_csv().replace("ok", "None")).scenario(["None"]).normal) == 3


@pytest.mark.parametrize(
    ("limit", "value", "unit"),
    [
        ("FILE_BYTES", 50, "bytes"),
        ("LINE_CHARACTERS", 10, "characters on one line"),
        ("COLUMNS", 3, "columns"),
        ("CATEGORIES", 2, "categories"),
        ("VALUES", 19, "cells"),
        ("VALUES", 24, "values once encoded"),
    ],
)
def test_a_table_past_a_limit_is_refused(load, monkeypatch, limit, value, unit):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ValueError, match=f"too large: .* {unit} or more, and the limit is {value}"):
        load(as_csv())


def test_classes_that_are_spelt_differently_are_two(load):
    dataset = load("a,status\n3,1.1\n5,1.10\n4,0.50\n6,TRUE\n")
    assert dataset.scenario(["1.10"]).normal.tolist() == [[5]]
    assert dataset.scenario([0.5, 1]).normal.tolist() == [[4], [6]]


def test_a_clock_time_is_a_duration_if_its_heading_says_so(column):
    assert_array_equal(column(["0:01:05", "1:00:00"], "wait")[0], [65, 3600])


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("512 498 503\n487 520 511\n499 501 476\n", (3, 3)),
        ("  1.5   2.25  0  \n 10.5  12.00  4  \n", (2, 3)),
        ('18.5   8  307.0  70\t"big car"\n 9.5   6   50.0  71\t"van"\n', (2, 5)),
        ("# made by a generator\n1.5 2 a\n## second cluster\n2.5 7 b\n", (2, 3)),
        ("a b\n1,5 2,25\n3,5 4\n7,5 1,25\n", (3, 2)),
        ("site\nNew York\nSão Paulo\n", (2, 1)),
        ("air temp\n1.5 °C\n2.5 °C\n4 °C\n", (3, 1)),
        ("1.5 °C,3 kW\n2.5 °C,7 kW\n4 °C,6 kW\n", (3, 2)),
        ("x grade\n1.5 A\n2.5 B\n4.5 A\n", (3, 2)),
        ("flow rate\n1.5\n2.5\n", (2, 1)),
        ("site name,flow\nNew York,1.5\nSão Paulo,2\nNew York,4\n", (3, 2)),
        ("flow;load\n1 234,5;2 000\n2 500,25;1 750\n", (2, 2)),
    ],
)
def test_space_is_the_delimiter_only_where_there_is_no_other(tmp_path, text, shape):
    (tmp_path / "table.txt").write_text(text, encoding="utf-8")
    assert read_features(tmp_path / "table.txt").X.shape == shape


def test_numpys_commented_headings_name_the_columns(tmp_path):
    np.savetxt(tmp_path / "table.dat", [[1.5, 0], [2.5, 1]], header="flow status")
    assert load_file(tmp_path / "table.dat", "status").scenario([0]).normal.tolist() == [[1.5]]


def test_gzip_gives_the_clean_result(load):
    assert_clean(load(gzip.compress(as_csv().encode("utf-16")), name="table.csv.gz"))
    with pytest.raises(ValueError, match="cannot be read as text"):
        load(gzip.compress(as_csv().encode())[:-12], name="table.csv.gz")


def test_arff_keeps_its_declared_kinds(load):
    top = "% c\n@relation r\n@attribute 'the flow' real\n@attribute gear {1,2,3}\n"
    rows = "@attribute status {ok,bad}\n@data\n1.5,3,ok\n?,1,bad\n2,2,ok\n4,?,ok\n"
    dataset = load(gzip.compress((top + rows).encode()), name="table.arff.gz")
    assert (dataset.column_names, dataset.categorical) == (("gear", "the flow"), (0,))
    assert_array_equal(dataset.X, [[2, 1.5], [0, nan], [1, 2], [nan, 4]])


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csc_array])
def test_a_mat_file_is_read_as_an_npz_is(tmp_path, kind):
    rows = np.random.default_rng(0).normal(size=(4, 3))
    scipy.io.savemat(tmp_path / "odds.mat", {"X": kind(rows), "y": [[0], [1], [0], [0]]})
    assert_array_equal(load_file(tmp_path / "odds.mat").scenario([0]).anomalous, rows[[1]])


def test_an_npz_files_y_is_never_a_feature(tmp_path):
    np.savez(tmp_path / "table.npz", X=np.arange(12).reshape(6, 2) / 7, y=[0, 1, 2] * 2)
    assert read_features(tmp_path / "table.npz", keep=["y"]).column_names == ("x0", "x1")


def test_a_folder_is_its_tables_in_the_order_of_their_names(tmp_path):
    (tmp_path / "day 9.csv").write_text(as_csv([HEADINGS, *ROWS[:2]]), encoding="utf-8")
    later = pd.read_csv(io.StringIO(as_csv([HEADINGS, *ROWS[2:]])))
    later.iloc[:, ::-1].to_parquet(tmp_path / "day 10.parquet")
    (tmp_path / "README.txt").write_text("Readings from the plant")
    (tmp_path / "plot.png").touch()
    assert_clean(load_file(tmp_path, "status"))
    assert_clean(load_file([tmp_path / "day 9.csv", tmp_path / "day 10.parquet"], "status"))

    later.assign(status=["ok", "", "ok"]).to_csv(tmp_path / "day 11.csv", index=False)
    assert f"line 3 of {tmp_path / 'day 11.csv'}" in load_file(tmp_path, "status").reading
    later.drop(columns="temp").to_csv(tmp_path / "day 11.csv", index=False)
    with pytest.raises(ValueError, match=r"no column in .*day 11\.csv named 'temp'"):
        load_file(tmp_path, "status")


def test_a_folder_skips_only_prose_and_says_so(tmp_path):
    (tmp_path / "licensed_sites.csv").write_text(as_csv([HEADINGS, *ROWS[:2]]), encoding="utf-8")
    (tmp_path / "readmeter.txt").write_text(as_csv([HEADINGS, *ROWS[2:]]), encoding="utf-8")
    (tmp_path / "z.csv").write_text(as_csv([HEADINGS]))
    (tmp_path / "README_columns.csv").write_text("column,meaning\nload,kW\n")
    (tmp_path / "LICENSES").mkdir()
    (tmp_path / "LICENSES" / "MIT.txt").write_text('"Permission" is hereby granted')
    assert_clean(dataset := load_file(tmp_path, "status"))
    assert dataset.reading.count("which lacks the other files' columns") == 2


def test_a_folders_files_may_gain_a_column_but_not_lose_one(tmp_path):
    for day, text in enumerate(["a,b\n1,2\n", "a,rssi,b\n3,-70,4\n", "b,a,RSSI\n6,5,-60\n"]):
        (tmp_path / f"{day}.csv").write_text(text)
    table = open_table(tmp_path)
    cells = [column.to_pylist() for column in table.whole().columns]
    assert dict(zip(table.names, cells, strict=True)) == {
        "a": ["1", "3", "5"],
        "b": ["2", "4", "6"],
        "RSSI": [None, "-70", "-60"],
    }
    assert "Only later files have RSSI, which is empty in the others." in table.notes
    (tmp_path / "3.csv").write_text("a,b\n7,8\n")
    with pytest.raises(ValueError, match=r"1\.csv has a column 'rssi', which .*0\.csv lacks"):
        open_table(tmp_path).whole()


ROWS_OF_FOUR = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 4)), columns=list("abcd"))


def write_days(folder, suffix, first_with_d, is_headed=False):
    for day in range(10):
        part = ROWS_OF_FOUR[300 * day :][:300].copy()
        part.iloc[: 300 if day < first_with_d else 1, 3] = np.nan
        part = part if is_headed else part.dropna(axis=1, how="all")
        lines = part.to_json(orient="records", lines=True)
        text = part.to_csv(index=False) if suffix == ".csv" else lines
        (folder / f"{day}{suffix}").write_text(text)


@pytest.mark.parametrize(("suffix", "is_headed"), [(".csv", 0), (".csv", 1), (".jsonl", 0)])
def test_a_column_that_only_the_last_file_has_keeps_the_false_alarm_rate(
    tmp_path, suffix, is_headed
):
    write_days(tmp_path, suffix, 9, is_headed)
    model, later = occbench.fit(tmp_path), ROWS_OF_FOUR[3000:]
    assert "d  left out: it spans under half of the rows" in model.summary
    assert 0.02 < occbench.score(model, later)["is_anomaly"].mean() < 0.08
    assert occbench.score(model, later.assign(a=9))["is_anomaly"].all()
    assert "d" in occbench.schema(tmp_path, keep="d").names


@pytest.mark.parametrize("length", [600, 30])
@pytest.mark.parametrize("kind", ["files", "log", "ended log"])
def test_a_brief_column_neither_blinds_a_model_nor_raises_alarms(tmp_path, kind, length):
    time = pd.date_range("2024-01-01", periods=4000, freq="min")
    rows = ROWS_OF_FOUR.assign(time=time) if "log" in kind else ROWS_OF_FOUR
    is_recorded = rows.index < length if kind == "ended log" else rows.index >= 3000 - length
    rows = rows.assign(d=rows["d"].where(is_recorded))
    history, later = rows[:3000], rows[3000:]
    for day in range(10):
        history[300 * day :][:300].to_csv(tmp_path / f"{day}.csv", index=False)
    model = occbench.fit(history if "log" in kind else tmp_path)
    assert occbench.score(model, later)["is_anomaly"].mean() < 0.1
    assert occbench.score(model, later.assign(a=later["a"] + 4))["is_anomaly"].mean() > 0.8


MINUTES = ROWS_OF_FOUR[:3000].assign(time=pd.date_range("2024-01-01", periods=3000, freq="min"))


def test_a_scan_finds_a_fault_in_a_brief_column():
    log = MINUTES.assign(error=np.where(MINUTES.index // 20 == 35, 17, np.nan))
    assert occbench.scan(log)["is_anomaly"][700:720].all()


def test_a_column_is_not_brief_if_it_spans_one_series_or_the_normal_rows():
    third = MINUTES.index // 1000
    log = MINUTES.assign(d=MINUTES["d"].where(third == 1))
    assert "d" not in occbench.schema(log).names
    assert "d" in occbench.schema(log.assign(unit=third), group="unit").names
    newcomer = log.assign(unit=MINUTES.index // 100 == 15)
    assert "d" not in occbench.schema(newcomer, group="unit").names
    assert "d" in occbench.fit(log.assign(state=third), label="state", normal=1).schema.names


def test_a_column_that_most_files_have_is_watched(tmp_path):
    write_days(tmp_path, ".csv", 4)
    model, later = occbench.fit(tmp_path), ROWS_OF_FOUR[3000:]
    assert occbench.score(model, later)["is_anomaly"].mean() < 0.1
    assert occbench.score(model, later.assign(d=9))["is_anomaly"].all()


def test_a_sensor_that_only_the_last_of_several_machines_has_is_kept(tmp_path):
    time = pd.date_range("2024-01-01", periods=300, freq="min")
    for at in range(3):
        part = ROWS_OF_FOUR[300 * at :][:300].iloc[:, : 3 + (at == 2)]
        part.assign(time=time).to_csv(tmp_path / f"{at}.csv", index=False)
    assert "d" in occbench.schema(tmp_path).names


def test_the_keys_of_json_lines_match_in_any_case_unless_a_line_has_both(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"Temp": 1}\n{"temp": 2}\n')
    assert [cells.to_pylist() for cells in open_table(path).whole().columns] == [[1, 2]]
    path.write_text('{"T": 1, "t": 2}\n{"t": 3}\n')
    assert open_table(path).headings == ["T", "t"]


def test_arff_reads_escapes_only_inside_quotation_marks(tmp_path):
    text = r"""@attribute 'driver\'s name' string
        @attribute b string
        @data
        'O\'Neil, J',"p q"
        'a\tb' , C:\temp % A comment
        '50 %',it's
        O'Neil,it's % it's a comment
        5",  'a, b'
    """
    (path := tmp_path / "a.arff").write_text(text)
    table = open_table(path)
    assert table.headings == ["driver's name", "b"]
    columns = [cells.to_pylist() for cells in table.whole().columns]
    assert columns[0] == ["O'Neil, J", "a\tb", "50 %", "O'Neil", '5"']
    assert columns[1] == ["p q", "C:\\temp", "it's", "it's", "a, b"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (pa.array([["a"], ["b", "c"]]), "string"),
        (pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int64())), "string"),
        (pa.array([3600, 7200], pa.duration("s")), "number"),
    ],
)
def test_parquets_lists_and_maps_of_text_are_categories_and_its_durations_numbers(
    tmp_path, cells, kind
):
    rows = pa.table({"a": ROWS_OF_FOUR["a"][:60], "gap": pa.concat_arrays([cells] * 30)})
    pyarrow.parquet.write_table(rows, path := tmp_path / "a.parquet")
    assert [field.type for field in occbench.schema(path).features] == ["number", kind]


@pytest.mark.parametrize(
    ("first", "last"), [("1.5,20\n2.5,9\n", "1.5,999,20\n"), ("a\n1\n", "a,anomaly_score\n1,0\n")]
)
def test_a_file_with_no_headings_or_with_scores_gains_no_column(tmp_path, first, last):
    (tmp_path / "1.csv").write_text(first)
    (tmp_path / "2.csv").write_text(last)
    with pytest.raises(ValueError, match=r"2\.csv has a column"):
        open_table(tmp_path).whole()


@pytest.mark.parametrize("half", ["1", "1,Oslo,", '1,"Oslo, Nor'])
def test_a_last_line_that_is_half_written_is_skipped_and_any_other_is_refused(load, half):
    assert_clean(dataset := load(as_csv() + half))
    assert "Skipped line 7, the last, which is only half written" in dataset.reading
    with pytest.raises(ValueError, match="line 7"):
        load(as_csv() + half + "\n")


def test_a_whole_last_line_needs_no_line_end(load):
    assert_clean(load(as_csv().rstrip()))
    with pytest.raises(ValueError, match="line 7, has a quotation mark"):
        load(as_csv() + '1,"Oslo" north,2,ok')


def test_between_spaces_a_numbered_row_is_data_and_a_comment_is_reported(tmp_path):
    (tmp_path / "runs.txt").write_text("#ch1 ch2\n1.5 2\n#15 9999\n2.5 7\n#run2 began\n3.5 4\n")
    table = open_table(tmp_path / "runs.txt")
    assert (table.names, table.whole().lines.tolist()) == (["ch1", "ch2"], [2, 4, 6])
    rows = "#1 1.5 2\n#2 2.5 7\n#replaced the pump\n#A3 3.5 4\n"
    for top, lines in ("", [1, 2, 4]), ("run flow load\n", [2, 3, 5]):
        (tmp_path / "runs.txt").write_text(top + rows)
        block = (table := open_table(tmp_path / "runs.txt")).whole()
        assert (block.lines.tolist(), block.columns[0].to_pylist()) == (lines, ["#1", "#2", "#A3"])
        assert f"Skipped 1 comment(s), the first on line {lines[1] + 1}." in table.notes


def as_json_lines(rows=ROWS):
    records = ({k: v for k, v in zip(HEADINGS, row, strict=True) if v != ""} for row in rows)
    return "".join(json.dumps(record) + "\n" for record in records)


def test_json_lines_give_the_clean_result(load):
    assert_clean(load(as_json_lines(), name="table.jsonl"))
    assert_clean(load(gzip.compress(as_json_lines().encode("utf-8-sig")), name="table.ndjson.gz"))
    assert_clean(dataset := load(as_json_lines() + '\n{"load": 1', name="table.jsonl"))
    assert "Skipped line 7" in dataset.reading


def test_a_key_that_a_whole_file_lacks_is_empty(tmp_path):
    for name, text in enumerate(['{"a": 1, "err": 7}', '{"a": 2.5}']):
        (tmp_path / f"{name}.jsonl").write_text(text)
    columns = Field("a"), Field("err")
    assert_array_equal(encoded(tmp_path, *columns), [[1, 7], [2.5, nan]])
    assert_array_equal(encoded(tmp_path / "1.jsonl", *columns), [[2.5, nan]])
    with pytest.raises(ValueError, match="named 'err'"):
        encoded(tmp_path / "1.jsonl", columns[1])


def test_a_nested_key_is_a_column_and_a_stray_word_is_found_by_its_line(load):
    lines = [{"pump": {"flow": flow}, "status": "ok"} for flow in (1.5, "ERR", 2, 4)]
    dataset = load("\n\n".join(map(json.dumps, lines)), name="table.jsonl")
    assert dataset.column_names == ("pump.flow",)
    assert_array_equal(dataset.X[:, 0], [1.5, nan, 2, 4])
    assert "'ERR' on line 3" in dataset.reading


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": \n{"a": 3}\n', "line 2, is not JSON"),
        ('[{"a": 1}, {"a": 2}]', "line 1, is not a JSON object"),
        ('{"a": 1}\n{"a": 2}{"a": 3}', "line 2, is not JSON"),
        ('{"a.b": 1, "a": {"b": 2}}', "both nested and spelt with a dot"),
        ("a,b", "line 1, is not JSON"),
        ("\n{}\n", "is empty"),
    ],
)
def test_what_is_not_json_lines_gets_its_cause(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text, name="table.jsonl")


ARFF = """@RELATION plant
@ATTRIBUTE load\tNUMERIC % In kW
@attribute site {Zürich, 'São Paulo', 'Oslo, Norway'}
@attribute "temp" real
@attribute status string
@data
1234.5,Zürich,-1.25,ok
87, 'São Paulo', 20.5, ok, {2}
% An outage
2500.75,Zürich,?,"fault"
903,"Oslo, Norway",3,ok,
1100\t'São Paulo'\t0.125\tfault
"""


def test_arff_that_quotes_only_some_values_gives_the_clean_result(load):
    assert_clean(load(ARFF, name="table.arff"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,Zürich,2,ok,5", "line 13 has 5 value.* for 4"),
        ("1,Zürich,ok", "line 13 has 3 value"),
        ("{0 1, 3 ok}", "line 13 is a sparse row"),
        (",1,Zürich,2,ok", "line 13 has 5 value"),
        ("high,Zürich,2,ok", "'load' in .*'high'"),
        ("1,Bern,2,ok", "'site' in .*'Bern' is not among"),
    ],
)
def test_an_arff_row_that_does_not_fit_its_attributes_is_refused(load, row, message):
    with pytest.raises(ValueError, match=message):
        load(ARFF + row, name="table.arff")


@pytest.mark.parametrize("name", ["iris", "missing", "quoted_nominal", "test5"])
def test_arff_is_read_as_scipy_reads_its_own_examples(name):
    path = Path(scipy.io.arff.__file__).with_name("tests") / "data" / f"{name}.arff"
    rows, about = scipy.io.arff.loadarff(path)
    for cells, heading in zip(open_table(path).whole().columns, about, strict=True):
        kind = float if about[heading][0] == "numeric" else str
        assert_array_equal(np.array(cells.to_pylist(), kind), rows[heading].astype(kind))


def encoded(source, *fields):
    table, schema = open_table(source), Schema(fields, order=tuple(each.name for each in fields))
    return FeatureReader(table, schema).read(table.whole())


def test_true_is_1_whichever_way_a_model_learned_it():
    old = rebuilt("schema/column", {"name": "on", "categories": ("false", "true")}, is_old=True)
    format_1 = rebuilt("schema/table", {"columns": [old], "typical": np.zeros((1, 1))}, is_old=True)
    for flags in [True, False], [1, 0], ["TRUE", "false"]:
        assert encoded({"on": flags}, Field("on")).tolist() == [[1], [0]]
        assert encoded({"on": flags}, *format_1.fields).tolist() == [[1], [0]]


def test_a_duration_is_its_seconds():
    frame = pd.DataFrame({"wait": pd.to_timedelta([1.5, None, -90_000], unit="s")})
    assert_array_equal(
        encoded(frame, *read_features(frame).schema.fields), [[1.5], [nan], [-90_000]]
    )


def test_one_record_or_none_can_be_encoded():
    columns, record = (
        (Field("a"), Field("b", type="string", categories=("x", "y"))),
        {"b": "Y", "a": 2},
    )
    for one in record, [record], pd.Series(record):
        assert encoded(one, *columns).tolist() == [[2, 1]]
    for none in [], pd.DataFrame(columns=["a", "b"]):
        assert encoded(none, *columns).shape == (0, 2)


def test_an_array_past_the_limit_is_refused_by_its_header_alone(tmp_path):
    header = {"descr": "|u1", "fortran_order": False, "shape": (limits.VALUES // 10 + 1, 10)}
    with (
        zipfile.ZipFile(tmp_path / "table.npz", "w") as archive,
        archive.open("X.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match="too large: it has 500,000,010 values"):
        load_file(tmp_path / "table.npz")


def test_categories_that_would_fill_memory_once_encoded_are_refused():
    finishes = np.random.default_rng(0).choice([f"shade {n}" for n in range(1000)], 60_000)
    with pytest.raises(ValueError, match=r"60,000,000 values once encoded.*leave 'finish' out"):
        read_features({"finish": finishes})


def test_a_stray_cell_in_a_workbooks_far_corner_is_refused_before_it_fills_memory(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [HEADINGS, *ROWS]:
        workbook.active.append(row)
    workbook.active["ALL5000"].number_format = "0.0"
    workbook.save(tmp_path / "table.xlsx")
    assert_clean(load_file(tmp_path / "table.xlsx", "status"))
    workbook.active["ALL5000"] = "stray"
    workbook.save(tmp_path / "table.xlsx")
    with pytest.raises(ValueError, match="5,000,000 cells"):
        load_file(tmp_path / "table.xlsx", "status")
