"""table.csv: a row for each configuration, with all that the tables say of it."""

import pandas as pd

from occbench.benchmarks.analysis.ranking import Ranking, is_selected_on_test
from occbench.benchmarks.analysis.reference_tests import differences
from occbench.benchmarks.analysis.verdicts import VERDICT_COLUMNS, Audit, shown_blocks
from occbench.benchmarks.records.runs_csv import in_columns
from occbench.benchmarks.report.rankings import MAX_ROWS

_REFERENCE = ["difference", "wins", "ties", "losses", "p", "p_holm", "finding"]


def result_frame(ranking: Ranking, other: Ranking | None = None) -> pd.DataFrame:
    """Any published results by other metrics follow the ranking's own rows."""
    verdicts = Audit.of(ranking).frame()
    keys = [*ranking.results.record.key_columns, "metric"]
    published = (block.metric for block in shown_blocks(ranking).values())
    frame = pd.concat(
        _rows_at_point(part, other if name == ranking.metric_name else None)
        for name in dict.fromkeys([ranking.metric_name, *published])
        if name == ranking.metric_name or name in set(verdicts["metric"])
        for part in ranking.by(name).parts
    )
    extra = VERDICT_COLUMNS if len(verdicts) else []
    verdicts = verdicts[[*keys, "published", *extra]].astype(frame.dtypes[keys].to_dict())
    frame = frame.merge(verdicts.astype({"published": float}), how="left", on=keys)
    frame = frame[(frame["metric"] == ranking.metric_name) | frame["published"].notna()]
    frame["difference"] = frame["mean"] - frame["published"]
    first = [*frame.loc[:, :"degenerate_repeats"], "published", "difference", *extra]
    frame = frame[[*first, *frame.columns.difference(first, sort=False)]]
    rounded = frame.select_dtypes("float").columns.difference([*keys, *frame.filter(regex="_p$")])
    return frame.round(dict.fromkeys(rounded, ranking.decimals + 3))


def _rows_at_point(part: Ranking, other: Ranking | None) -> pd.DataFrame:
    results, mean = part.results, part.mean
    point = results.points[0]
    columns = {
        "mean": mean,
        "std": part.std,
        "ci_low": part.interval[0],
        "ci_high": part.interval[1],
        "rank": part.ranks,
        "mean_rank": part.ranks * 0 + part.ranks.mean(),
        "failed_repeats": part.failed,
        "degenerate_repeats": part.degenerate,
        "split": pd.DataFrame(dict.fromkeys(mean, part.splits)),
        "threshold": part.per_config(results.runs["threshold"], "first"),
        "uses_test_labels": part.uses_test_labels | is_selected_on_test(results),
        **{name: part.mean_of(name) for name in ("n_train", "true_contamination")},
    }
    if len(mean) > MAX_ROWS:  # Times change on every run, so only a summary table has them.
        columns |= {name: part.mean_of(name) for name in ("fit_seconds", "score_seconds")}
    for theirs in (others := other.parts if other else []):
        if theirs.results.points[0] == point or not others[1:]:
            columns["other_run"] = theirs.mean.reindex_like(mean)
            uses_labels = theirs.uses_test_labels | is_selected_on_test(theirs.results)
            columns["other_run_uses_test_labels"] = uses_labels.reindex_like(mean)
    frame = pd.DataFrame(
        {"scenario": mean.index.repeat(mean.shape[1]), **in_columns(point)}
        | {"detector": list(mean) * len(mean), "metric": part.metric_name}
        | {name: frame.to_numpy().ravel() for name, frame in columns.items()}
    )
    if part.reference is not None:
        found = {each.detector: vars(each) for each in differences(part)}
        for name in _REFERENCE:
            values = {label: each[name] for label, each in found.items()}
            frame[f"reference_{name}"] = frame["detector"].map(values)
    return frame
