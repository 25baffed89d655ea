"""Give each cell of the paper's Table 2 a verdict, and show two findings that explain no cell."""

import argparse
from pathlib import Path

from occbench import Ranking, Results, run
from occbench.benchmarks.analysis.ranking import ranked
from occbench.benchmarks.analysis.verdicts import Audit
from occbench.benchmarks.report.markup import TextTable, markdown
from occbench.benchmarks.report.side_by_side import (
    change_table,
    published_tables,
    published_values,
)
from occbench.benchmarks.statistics.p_values import friedman
from occbench.commands.audit import audit


def rank_table(ranking: Ranking) -> TextTable:
    published = published_values(ranking, ranking.results.record.published[0])
    rows = [
        [
            name,
            *(f"{rank:.3f}" for rank in ranked(values, ranking.metric).mean()),
            f"{friedman(values):.3f}",
        ]
        for name, values in (("The paper's", published), ("Ours", ranking.mean[published.columns]))
    ]
    return TextTable("Mean ranks", ["Figures", *published.columns, "Friedman's p"], rows)


def instability_table(ranking: Ranking) -> TextTable:
    values = ranking.results.runs.pivot(index="detector", columns="repeat", values="macro_f1")
    rows = [[name, *(f"{value:.2f}" for value in row)] for name, row in values.iterrows()]
    return TextTable(ranking.results.record.title, ["Split", *map(str, values.columns)], rows)


def verdicts_text(table2: Results, ranks: Results, instability: Results) -> str:
    verdicts = Audit.of(ranking := Ranking.of(table2))
    tables = (
        *published_tables(ranking, verdicts),
        change_table(verdicts),
        rank_table(Ranking.of(ranks)),
        instability_table(Ranking.of(instability)),
    )
    parts = ["# An audit of the paper's Table 2", *map(markdown, filter(None, tables))]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    out = parser.parse_args().out
    table2 = audit("table2", out.parent / "table2")
    inferred = audit("table2-inferred", out.parent / "table2-inferred", store=table2.folder)
    findings = [
        run(f"audit-{name}", out / name, store=table2.folder) for name in ("ranks", "instability")
    ]
    if problems := [
        each for results in (table2, inferred, *findings) for each in results.problems()
    ]:
        raise SystemExit("\n".join(["The audit is incomplete.", *problems]))
    (out / "verdicts.md").write_text(text := verdicts_text(table2, *findings), encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
