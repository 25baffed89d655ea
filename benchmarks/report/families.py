"""The table of a suite's families of scenarios, with a row for each family and detector."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from occbench.benchmarks.analysis.pooling import EVERY_ROW, by_detector
from occbench.benchmarks.analysis.ranking import Ranking, with_point
from occbench.benchmarks.metrics import IN_TIME_ORDER, METRICS, Metric
from occbench.benchmarks.planning.sections import FAMILY_METRICS, Published
from occbench.benchmarks.report.markup import (
    MISSING,
    PLAIN,
    Formatter,
    TableStyle,
    TextTable,
    bolded,
    number_text,
)
from occbench.benchmarks.report.protocol_note import protocol
from occbench.common.wording import listed

_METRICS = METRICS | {"misses": Metric("miss rate", higher_is_better=False)}
_HEADINGS = {
    "roc_auc": "ROC-AUC",
    "vus_pr": "VUS-PR",
    "f1": "F1",
    "detection_rate": "Detection",
    "misses": "Misses",
    "false_alarm_rate": "False alarms",
    "events_caught": "Caught",
    "delay": "Delay",
    "false_episodes": "False episodes",
}


def family_tables(ranking: Ranking, style: TableStyle = PLAIN) -> list[TextTable]:
    """One for each point of a sweep, or none if the run has no scenario of any family."""
    return list(filter(None, (_family_table(part, style) for part in ranking.parts)))


def _family_table(ranking: Ranking, style: TableStyle) -> TextTable | None:
    runs = ranking.results.runs
    is_timed = bool(runs["n_incidents"].notna().any())
    columns = [name for name in _HEADINGS if is_timed or name not in IN_TIME_ORDER]
    if not ranking.whole.record.published:  # Leaderboards give misses. Otherwise, save the width.
        columns.remove("misses")
    rows, measured, sources = [], [], []
    for family, members in ranking.results.record.families.items():
        own = runs[runs["scenario"].isin(members)]
        if not (count := own["scenario"].nunique()):
            continue
        values = _with_misses(by_detector(own, list(ranking.mean)))[columns]
        measured.append(values)
        is_whole = count == len(members)
        name = family if is_whole else f"{family} ({count} of {len(members)})"
        rows += _rows(name, values, ranking, style)
        # A published value is for the whole family, so it cannot stand beside a part.
        if is_whole and (blocks := _published(ranking, family)):
            rows += _published_rows(family, blocks, columns, style)
            sources += [block.source for block in blocks]
    if not measured:
        return None

    mean = sum(measured[1:], measured[0]) / len(measured)
    totals = _rows("Mean", mean, ranking, style) if measured[1:] else []
    title = "By family" + ", in percent" * style.percent + with_point(ranking.results)
    if ranking.by("f1").uses_test_labels.any(axis=None):
        title += " (thresholds use test labels)"
    notes = [*_notes(is_timed, mean["f1"].isna().any(), sources), protocol(ranking.by("f1"))]
    header = ["Family", "Detector", *(_HEADINGS[name] for name in columns)]
    return TextTable(title, header, rows, totals, notes, key="families")


def _with_misses(values: pd.DataFrame) -> pd.DataFrame:
    return values.assign(misses=1 - values["detection_rate"])


def _rows(
    family: str, values: pd.DataFrame, ranking: Ranking, style: TableStyle
) -> list[list[str]]:
    as_share, columns = Formatter(ranking.by("roc_auc"), style), []
    for name, column in values.items():
        metric = _METRICS[str(name)]
        texts = column.map(as_share if metric.largest else partial(number_text, decimals=1))
        rivals = column.drop(EVERY_ROW).dropna()
        best = texts[(metric.sign * rivals).idxmax()] if len(rivals) > 1 else None
        columns.append(bolded(list(texts), (texts == best) & (texts.index != EVERY_ROW)))
    return [[family, *row] for row in zip(values.index, *columns, strict=True)]


def _published(ranking: Ranking, family: str) -> list[Published]:
    """The blocks that have values for this family, at this point of any sweep."""
    return [
        block
        for block in ranking.whole.record.published
        if any(family in by_scenario for by_scenario in block.figures.values())
        and list(filter(block.is_for, ranking.whole.points))[:1] == ranking.results.points
    ]


def _published_rows(
    family: str, blocks: list[Published], columns: list[str], style: TableStyle
) -> list[list[str]]:
    """These keep the digits that were published, since more would claim a false precision."""

    def text(name: str, value: float) -> str:
        scale = 100 if style.percent and _METRICS[name].largest else 1
        return MISSING if pd.isna(value) else f"{value * scale:g}"

    figures: dict[str, dict[str, float]] = {}
    for block in blocks:
        for detector, by_scenario in block.figures.items():
            if family in by_scenario:
                figures.setdefault(detector, {})[block.metric] = by_scenario[family]
    values = _with_misses(pd.DataFrame(figures, index=FAMILY_METRICS).T)[columns]
    return [
        [family, f"{detector} (published)", *map(text, columns, row)]
        for detector, *row in values.itertuples()
    ]


def _notes(is_timed: bool, has_gaps: bool, sources: list[str]) -> Iterator[str]:
    yield (
        f"{'ROC-AUC and VUS-PR are means' if is_timed else 'ROC-AUC is the mean'} over a family's "
        "scenarios. The others come from counts that are pooled over them. No point adjustment "
        "is made."
    )
    if is_timed:
        yield (
            "Caught is the share of incidents with an alarm. Delay is the mean number of rows from "
            "an incident's start to its first alarm, or to its end if it has none. False episodes "
            "are runs of alarms that touch no incident, per 1,000 normal rows."
        )
    if has_gaps:
        yield "A detector has no values for a family unless it finished every scenario there."
    if sources:
        yield f"Published rows are not our runs. Source: {listed(dict.fromkeys(sources))}."
