"""Numbers with their units, in the training table and in later ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from occbench.datasets.schema import Field, Schema
from occbench.datasets.tables.features import read_features
from occbench.datasets.tables.opening import open_table
from occbench.datasets.tables.reading import FeatureReader


def learned(cells, **options):
    dataset = read_features({"a": cells, "z": np.cos(np.arange(len(cells)))}, **options)
    return dataset.X[:, 0], dataset.schema.features[0]


def later(source, column, size=1_000):
    table = open_table(source)
    reader = FeatureReader(table, Schema((column,), order=("a",)))
    blocks = [reader.read(part) for block in table.blocks for part in block.parts(size)]
    return np.vstack(blocks)[:, 0], " ".join([*table.notes, *reader.remarks()])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["21.5 °C", "−3\u202f℃", "", "n/a", "0"], [21.5, -3, np.nan, np.nan, 0]),
        (["230V", "231V", "229"], [230, 231, 229]),
        (["1,234.5 kWh", "1e3 KWH", ".5kwh"], [1234.5, 1000, 0.5]),
        (["45 %RH", "46.5 % RH"], [45, 46.5]),
        (["1 450 1/min", "900 /min", "20 1/s"], [1450, 900, 1200]),
        (["61.5 dB(A)", "70 dB(A)"], [61.5, 70]),
        (["3.5 [bar]", "3.1 (bar)", "200 kPa", "4 [bar]"], [3.5, 3.1, 2, 4]),
        (["1 pallet", "12 pallets"], [1, 12]),
        (["5.5 l/100km", "6 l/100km"], [5.5, 6]),
        (["800 W", "1.2 kW", "950 W", "0"], [800, 1200, 950, 0]),
        (["512 MiB", "1.5 GiB", "2 GiB"], [0.5, 1.5, 2]),
        (["900 kB/s", "1.5 MB/s", "20 kB/s"], [900, 1500, 20]),
        (["36 km/h", "10 m/s", "72 km/h"], [36, 36, 72]),
        (["20 °C", "212 °F", "-40 °F", "1 °C", "2 °C"], [20, 100, -40, 1, 2]),
        (["950 µs", "1.5 ms", "2 s", "1h 30min"], [95e-5, 15e-4, 2, 5400]),
        (["1,5 h", "2,25 h"], [1.5, 2.25]),
        (["3 MB", "4 MB", "8 Mb", "500 KB"], [3, 4, 1, 0.5]),
        (["2 kOhm", "3 kOhm", "1 MOhm"], [2, 3, 1000]),
        (["8 Mbps", "9 Mbps", "1 MBps"], [8, 9, 8]),
        (["5 mg/kg/day", "6 mg/kg/day", "1 mg/kg/h"], [5, 6, 24]),
        (["2 m³/h", "3 m3/h", "1 L/s"], [2, 3, 3.6]),
        (["1 Days", "2 days", "12 Hours"], [1, 2, 0.5]),
        (["900 K", "1.5 Mil", "20 K"], [900, 1500, 20]),
    ],
)
def test_a_column_is_read_in_one_unit(cells, values):
    assert_allclose(learned(cells)[0], values, atol=1e-12)


@pytest.mark.parametrize(
    "cells",
    [
        ["12A", "12B", "14C", "3F"],
        ["4G", "5G", "3G"],
        ["1st", "2nd", "3rd"],
        ["2.0 TDI", "1.6 HDi", "1.4 TSI"],
        ["500 ml", "1 kg", "250 g"],
    ],
)
def test_codes_that_start_with_a_number_stay_categories(cells):
    assert set(learned(cells * 4)[1].categories) == {cell.lower() for cell in cells}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3 kW", "4 kW", "5 kVA"], "'5 kVA' on line 3 in the column 'a'.*converted to kW"),
        (["3 MB", "4 MB", "5 MBps"], "is in MBps"),
        (["3 pA", "4 pA", "5 Pa"], "is in Pa"),
        (["800 W", "1.2 kW", "900"], "'900' on line 3.* has no unit, where other cells have W"),
        (["1.2 K", "1.5 K", "950"], "'950' on line 3.* has no unit"),
    ],
)
def test_units_that_do_not_convert_are_refused_unless_the_column_is_ignored(cells, message):
    with pytest.raises(ValueError, match=message):
        learned(cells)
    assert learned(cells, ignore=["a"])[1].name == "z"


@pytest.mark.parametrize("size", [1, 1_000])
@pytest.mark.parametrize(
    ("training", "cells", "values", "note"),
    [
        (["3 kW", "4 kW"], ["3500 W", "0.002 MW", "4 kW"], [3.5, 2, 4], "W was converted to kW"),
        (["20 °C", "21 °C"], ["68 °F", "OFF"], [20, np.nan], "°F was converted to °C"),
        (["3 kW", "4 kW"], [3.5, 2], [3.5, 2], "taken to be in kW"),
        ([3.5, 4], ["", "0 kW", "3 kW"], [np.nan, 0, 3], "taken to be in kW"),
        (["44%", "46%"], [45, 0.5], [45, 0.5], "taken to be in fraction"),
        ([44.5, 46], ["45%", "50%"], [45, 50], "taken to be in %"),
        ([0.44, 0.46], ["0.5%", "50%"], [0.005, 0.5], ""),
        ([12.5, 14], ["13 ms", "9 ms"], [13, 9], "taken to be in ms"),
        (["12 ms", "14 ms"], [13, 15], [13, 15], "taken to be in ms"),
        (
            ["12 min", "14 min"],
            pd.to_timedelta([600, 90], unit="s"),
            [10, 1.5],
            "s was converted to min",
        ),
        (["3 gal", "4 gal"], ["12 qt"], [3], "qt was converted to gal"),
        (["3 kW", "4 kW"], ["20.1 ERR", "3 kW"], [np.nan, 3], "'20.1 ERR' on line 1"),
    ],
)
def test_a_later_table_is_read_in_the_models_unit(training, cells, values, note, size):
    read, notes = later({"a": cells}, learned(training)[1], size)
    assert_allclose(read, values)
    assert note in notes if note else not notes


@pytest.mark.parametrize("size", [1, 1_000])
@pytest.mark.parametrize(
    ("training", "cells", "message"),
    [
        (["3 kW", "4 kW"], ["3 kW", "4 kWh"], "'4 kWh' on line 2.* cannot be converted to kW"),
        (["3 mb", "4 mb"], ["5 kb"], "cannot be converted to mb"),
        ([12.5, 14], ["13 ms", "2 s"], "training table had no unit"),
        (["$3.50", "$4"], ["€3.50"], r"is in €, which cannot be converted to \$"),
        ([3.5, 4], ["900 W", "800 W", "1.2 kW"], "'1.2 kW' on line 3.* training table had no unit"),
    ],
)
def test_a_later_unit_that_cannot_be_converted_is_refused(training, cells, message, size):
    with pytest.raises(ValueError, match=message):
        later({"a": cells}, learned(training)[1], size)


def test_a_model_that_kept_no_unit_reads_percentages_and_durations_as_it_did():
    assert later({"a": ["45%"]}, Field("a"))[0].tolist() == [0.45]
    assert later({"a": ["90 ms", "2 min"]}, Field("a"))[0].tolist() == [0.09, 120]


def test_a_row_of_units_counts_as_units_in_the_cells_do(tmp_path):
    for name, unit, value in ("old", "kW", 3.5), ("new", "[W]", 2500):
        (tmp_path / f"{name}.csv").write_text(f"a,b\n{unit},\n{value},1\n{value},2.5\n")
    column = read_features(tmp_path / "old.csv").schema.fields[0]
    assert later(tmp_path / "new.csv", column)[0].tolist() == [2.5, 2.5]
    with pytest.raises(ValueError, match=r"'a' is in W in .*new\.csv, but in kW in .*old\.csv"):
        read_features(tmp_path)
