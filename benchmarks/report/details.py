"""The tables that only the report has."""

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.metrics import METRICS
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs import OK
from occbench.benchmarks.report.comparisons import MISSING, figure_text
from occbench.benchmarks.report.markup import TextTable

_HASH_SHOWN = 12


def interval_table(ranking: Ranking) -> TextTable:
    low, high = ranking.interval

    def interval(start: float, end: float) -> str:
        return MISSING if figure_text(start) == MISSING else f"{start:.3f} to {end:.3f}"

    rows = [[name, *map(interval, low.loc[name], high.loc[name])] for name in low.index]
    note = (
        "The splits overlap, so the intervals have Nadeau and Bengio's correction. Every repeat "
        "tests the same anomalies, so they do not allow for a different sample of those."
    )
    return TextTable("95% confidence intervals", ["Scenario", *low.columns], rows, notes=[note])


def metric_table(results: Results) -> TextTable:
    means = {name: Ranking.of(results, name).mean.mean(skipna=False) for name in METRICS}
    rows = [[METRICS[name].title, *map(figure_text, mean)] for name, mean in means.items()]
    header = ["Mean over the scenarios", *results.runs["detector"].unique()]
    return TextTable("Every metric", header, rows)


def failure_table(results: Results) -> TextTable:
    rows = [[*map(str, failure)] for failure in results.failures.itertuples(index=False)]
    rows += [[name, "all", "data unavailable", "all"] for name in results.record.unavailable]
    notes = [] if rows else ["Every trial finished."]
    return TextTable("Failures", ["Scenario", "Detector", "Reason", "Repeats"], rows, notes=notes)


def duplicate_table(results: Results) -> TextTable:
    counts = ["normal_duplicates", "anomalous_duplicates", "n_test_normal", "n_test"]
    finished = results.runs[results.runs["status"] == OK]
    sums = finished.groupby("scenario", sort=False)[counts].sum()
    rows = [
        [
            name,
            f"{(normal + anomalous) / n_test:.1%}",
            f"{normal / n_normal:.1%}",
            f"{anomalous / (n_test - n_normal):.1%}",
        ]
        for name, normal, anomalous, n_normal, n_test in sums.itertuples()
    ]
    header = ["Scenario", "All test rows", "Normal ones", "Anomalous ones"]
    note = (
        "The share of test rows that equal a training row. A detector that memorises gains by it."
    )
    return TextTable("Rows shared by training and test", header, rows, notes=[note])


def provenance_tables(results: Results) -> list[TextTable]:
    record = provenance.load(results.folder)
    if not record:
        return [
            TextTable(
                "Provenance", [], [], notes=[f"{provenance.FILE_NAME} is missing or damaged."]
            )
        ]
    facts = {key: record[key] for key in ("finished", "commit", "seed")} | record["hardware"]
    facts["versions"] = ", ".join(f"{name} {v}" for name, v in record["versions"].items())
    data = [
        [
            name,
            *(f"{rows[key]:,}" for key in ("normal_rows", "anomalous_rows", "columns")),
            *(rows[key][:_HASH_SHOWN] for key in ("normal_sha256", "anomalous_sha256")),
        ]
        for name, rows in record["data"].items()
    ]
    data_header = ["Scenario", "Normal", "Anomalous", "Columns", "Normal hash", "Anomalous hash"]
    cells = results.record.cells
    settings = [
        [c.scenario, c.label, ", ".join(f"{k}={v}" for k, v in c.params.items())]
        for c in cells
        if c.params
    ]
    rows = [[key, MISSING if value is None else str(value)] for key, value in facts.items()]
    others = ["Everything else has its default." if settings else "All have their defaults."]
    return [
        TextTable("Provenance", [], rows),
        TextTable("Data", data_header, data),
        TextTable("Parameters", ["Scenario", "Detector", "Parameters"], settings, notes=others),
    ]
