"""Run the audit suites, and give each cell of the paper's Table 2 a verdict."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from scipy import stats

from occbench.benchmarks import Ranking, load_suite, run
from occbench.benchmarks.analysis.ranking import ranked
from occbench.benchmarks.planning.suite_file import built_in_suites
from occbench.benchmarks.report.comparisons import published_figures
from occbench.benchmarks.report.markup import Bold, TextTable, markdown

TOLERANCE = 0.02
# These two show a finding, and are not changes that could explain a cell.
OBSERVATIONS = ("audit-ranks", "audit-instability")
Cell = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Change:
    """One hypothesis, applied to a whole row of the paper's table or a whole data set."""

    suite: str
    ranking: Ranking
    figures: dict[Cell, float]
    matched: set[Cell]

    def lost(self, reproduced: set[Cell]) -> set[Cell]:
        return (reproduced & set(self.figures)) - self.matched


def changed(suite: str, store: Path, out: Path, published: dict[Cell, float]) -> Change:
    results = run(suite, out, store=store)
    if problems := results.problems():
        raise SystemExit("\n".join([f"{suite} is incomplete.", *problems]))
    ranking = Ranking.of(results)
    figures = {cell: mean for cell, mean in ranking.mean.stack().items() if cell in published}
    matched = {cell for cell, mean in figures.items() if abs(mean - published[cell]) <= TOLERANCE}
    return Change(suite, ranking, figures, matched)


def verdict_table(published: dict[Cell, float], ours: Change, changes: list[Change]) -> TextTable:
    sound = [change for change in changes if not change.lost(ours.matched)]
    rows = []
    for cell, figure in published.items():
        causes = [
            f"{c.suite} ({c.figures[cell]:.3f} ± {c.ranking.std.at[cell]:.3f})"
            for c in sound
            if cell in c.matched
        ]
        verdict = "reproduced" if cell in ours.matched else "explained" if causes else Bold("open")
        numbers = f"{figure:.3f}", f"{ours.figures[cell]:.3f}"
        rows.append([*cell[::-1], *numbers, verdict, ", ".join(causes) * (verdict == "explained")])
    verdicts = [row[4] for row in rows]
    note = (
        f"{verdicts.count('reproduced')} cells are reproduced (within {TOLERANCE}), "
        f"{verdicts.count('explained')} explained and {verdicts.count('open')} open. A change "
        f"explains a cell if it brings it within {TOLERANCE} and loses no reproduced cell."
    )
    header = ["Detector", "Scenario", "Published", "Ours", "Verdict", "By"]
    return TextTable("Verdicts", header, sorted(rows, key=lambda row: row[0]), notes=[note])


def change_table(ours: Change, changes: list[Change]) -> TextTable:
    rows = [
        [
            change.suite,
            change.ranking.results.record.title,
            str(change.ranking.results.repeats),
            str(len(change.figures)),
            str(len(change.matched - ours.matched)),
            str(len(change.lost(ours.matched))),
        ]
        for change in changes
    ]
    header = ["Suite", "Change", "Repeats", "Cells", "Gained", "Lost"]
    return TextTable("Every change that was tried", header, rows)


def rank_table(ranking: Ranking) -> TextTable:
    published = published_figures(ranking)
    rows = [
        [
            name,
            *(f"{rank:.3f}" for rank in ranked(figures, ranking.metric).mean()),
            f"{stats.friedmanchisquare(*figures.to_numpy().T).pvalue:.3f}",
        ]
        for name, figures in (("The paper's", published), ("Ours", ranking.mean[published.columns]))
    ]
    return TextTable("Mean ranks", ["Figures", *published.columns, "Friedman's p"], rows)


def instability_table(ranking: Ranking) -> TextTable:
    figures = ranking.results.runs.pivot(index="detector", columns="repeat", values="macro_f1")
    rows = [[name, *(f"{value:.2f}" for value in row)] for name, row in figures.iterrows()]
    return TextTable(ranking.results.record.title, ["Split", *map(str, figures.columns)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    out = parser.parse_args().out
    table2, source = out.parent / "table2", load_suite("table2").published[0]
    published = pd.DataFrame(source.figures).stack().to_dict()

    ours = changed("table2", table2, table2, published)
    runs = {
        name: changed(name, table2, out / name.removeprefix("audit-"), published)
        for name in built_in_suites()
        if name.startswith("audit-")
    }
    ranks, instability = (runs.pop(name).ranking for name in OBSERVATIONS)
    tables = (
        verdict_table(published, ours, list(runs.values())),
        change_table(ours, list(runs.values())),
        rank_table(ranks),
        instability_table(instability),
    )
    text = "\n\n".join(["# An audit of the paper's Table 2", *map(markdown, tables)]) + "\n"
    (out / "verdicts.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
