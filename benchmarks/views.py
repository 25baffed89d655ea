"""`Results` and `Ranking` as users get them: able to show themselves, as in a notebook."""

from typing import Any

import pandas as pd

from occbench.benchmarks.analysis import ranking
from occbench.benchmarks.analysis.significance import differences
from occbench.benchmarks.analysis.verdicts import Audit
from occbench.benchmarks.records import results
from occbench.benchmarks.records.runs_csv import in_columns
from occbench.benchmarks.report.tables import Format, TableStyle, document


class Ranking(ranking.Ranking):
    """A run's detectors, ranked by one metric. Make one with `Ranking.of`.

    ``mean``, ``std`` and ``ranks`` are DataFrames with a column for each detector, and a row for
    each scenario at each point of any sweep. ``interval`` is two more: the ends of the 95%
    confidence intervals.
    """

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each published value that has one of ours beside it."""
        return Audit.of(self).frame()

    @property
    def differences(self) -> pd.DataFrame:
        """A row for the reference against each other detector, at each point of any sweep."""
        return pd.DataFrame(
            in_columns(part.results.points[0]) | row
            for part in self.parts
            for row in differences(part).to_dict("records")
        )

    def table(self, form: Format = "markdown", **style: Any) -> str:
        """Return the tables as text. ``style`` is as for `table`."""
        return document(self, form, style=TableStyle(**style))

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return self.table("html")


class Results(results.Results):
    """A results folder: what `run` returns, and `Results.load` reads back.

    ``runs`` is a DataFrame with a row for each repeat, ``candidates`` one with a row for each
    candidate of each search, and ``folder`` is where they are kept.
    """

    def __repr__(self) -> str:
        return Ranking.of(self).table()

    def _repr_html_(self) -> str:
        return Ranking.of(self).table("html")
