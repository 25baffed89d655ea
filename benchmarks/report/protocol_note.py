"""The note under a table, which says how its results were obtained."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from occbench.benchmarks.analysis.ranking import Ranking, is_selected_on_test, true_share
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord, ScenarioRecord
from occbench.common.lists import grouped
from occbench.common.wording import (
    capitalised,
    first_of,
    listed,
    percentage,
    some_of,
    span,
)
from occbench.datasets.dataset import Step
from occbench.datasets.images.embedding import Embedding
from occbench.datasets.schema import FILE, Schema
from occbench.detectors.thresholds import is_rate
from occbench.splitting.split import MAX_VALIDATION_ROWS, NATURAL, is_fixed

_LABELLED = {
    "test-share": "test-share, which USES THE TEST LABELS to flag as many rows as are anomalous",
    "best": "best, which USES THE TEST LABELS to find the best threshold",
}
MOST_COLUMNS = 30
_ROW_LIMITS = {
    "first_normal_rows": "no more than the first {:,} normal rows are used.",
    "max_rows": "a fixed sample of at most {:,} rows of each class is used.",
}
_HELD_OUT = {
    "random": "rows held out of training",
    "ordered": "training periods, each scored by a model of the others",
    "grouped": "training subjects, each scored by a model of others",
}


def protocol(ranking: Ranking) -> str:
    results = ranking.results
    sentences = [*_rows_used(results), *_splits(results), *_sizes(results)]
    sentences += [*_contamination(results), *_left_out(results), *_preprocessing(results)]
    sentences += _selection(results)
    if ranking.metric.needs_threshold and results.record.configs:
        rules = _by_config(results, lambda config: _rule(config, results))
        sentences.append(f"Threshold: {rules}.")
    if ranking.metric_name not in results.record.own_metrics:
        sentences += _mix(results)
    sentences += [*fixed_split_note(results), *_early_stop(results)]
    return " ".join(sentences)


def repeats_text(ranking: Ranking) -> str:
    repeats, n_fixed = ranking.results.repeats, len(ranking.fixed)
    unit = "split" if not n_fixed else "seed" if n_fixed == len(ranking.mean) else "repeat"
    return f"{repeats} {unit}s" if repeats > 1 else f"one {unit}"


def fixed_split_note(results: Results) -> list[str]:
    scenarios = _scenarios(results)
    fixed = [name for name, each in scenarios.items() if is_fixed(each.split)]
    if not fixed or results.repeats < 2:
        return []
    where = "" if len(fixed) == len(scenarios) else f" on {some_of(fixed)}"
    return [
        f"The split is fixed{where}, so a standard deviation{' there' * bool(where)} shows only "
        "the detector's own randomness."
    ]


def _scenarios(results: Results) -> dict[str, ScenarioRecord]:
    return {name: results.record.scenarios[name] for name in results.runs["scenario"].unique()}


def _by_scenario(results: Results, describe: Callable[[str], str | None]) -> Iterator[str]:
    """Give each description once, with its scenarios unless those are all."""
    described = grouped((describe(name), name) for name in _scenarios(results))
    for text, names in described.items():
        if text:
            yield capitalised(text) if len(described) == 1 else f"On {some_of(names)}, {text}"


def _rows_used(results: Results) -> Iterator[str]:
    specs = (results.record.suite or {}).get("scenarios", {})
    for key, text in _ROW_LIMITS.items():
        limits = {name: text.format(spec[key]) for name, spec in specs.items() if key in spec}
        yield from _by_scenario(results, limits.get)


def _splits(results: Results) -> Iterator[str]:
    scenarios, levels = results.record.scenarios, _levels(results)
    return _by_scenario(results, lambda name: _split(scenarios[name], levels[name] == (NATURAL,)))


def _split(scenario: ScenarioRecord, is_natural: bool) -> str:
    share, rest = map(percentage, (scenario.train_fraction, 1 - scenario.train_fraction))
    if is_natural:
        part = {
            "random": f"a random {share} of each class",
            "ordered": f"the period with the earliest {share} of the normal rows",
            "grouped": f"whole subjects with about {share} of the rows",
            "official": "the official training part",
        }[scenario.split]
        return f"training draws on {part}, anomalies included, and the test has the other rows."
    return {
        "random": f"training draws on a random {share} of the normal rows, and the test has the "
        f"other {rest} and the anomalies.",
        "ordered": f"training draws on the earliest {share} of the normal rows, and the test has "
        "the later ones and the anomalies.",
        "grouped": f"subjects are held out whole: training draws on those with about {share} of "
        "the normal rows, and the test has every row of the others.",
        "official": "the split is the official one: training draws on the normal rows of its "
        "training part, and the test is its test part.",
    }[scenario.split]


def _sizes(results: Results) -> Iterator[str]:
    runs, cap = results.runs.dropna(subset="n_train"), results.record.max_train_rows
    if runs.empty:
        return
    text = f"A fit has {span(runs['n_train'])} training rows"
    if cap and "train_rows" not in results.record.axes:
        text += f" (the limit is {cap:,} normal ones)"
    calibrating = runs[runs["n_calibration"].fillna(0) > 0]
    if len(calibrating):
        scenarios = _scenarios(results)
        is_apart = {scenarios[name].dependence == "random" for name in calibrating["scenario"]}
        which = " more" if all(is_apart) else "" if any(is_apart) else " of them"
        text += f", and {span(calibrating['n_calibration'])}{which} calibrate a false-alarm rate"
    yield f"{text}."


def _contamination(results: Results) -> Iterator[str]:
    by_levels = grouped((levels, name) for name, levels in _levels(results).items())
    shares: dict[str, str] = {}
    for levels, names in by_levels.items():
        own = replace(results, runs=results.runs[results.runs["scenario"].isin(names)])
        if any(levels):
            share = true_share(own, 0 if NATURAL in levels else max(levels))
            shares |= dict.fromkeys(
                names,
                f"{'where they are mixed in, ' * (0 in levels)}anomalies are {share} of the "
                "training rows, and those are not tested.",
            )
    yield from _by_scenario(results, shares.get)
    if reduced := {c.scenario: c.normal_share for c in results.configs_run if c.normal_share}:
        yield (
            f"There are too few anomalies for that on {some_of(reduced)}, so fewer normal rows "
            f"train there: {span(reduced.values(), percentage)} of them all."
        )


def _levels(results: Results) -> dict[str, tuple[Any, ...]]:
    """Each scenario's levels of contamination, as they were asked for."""
    points, levels = results.points, {}
    for name, scenario in _scenarios(results).items():
        own = scenario.contamination
        usual = results.record.contamination if own is None else own
        levels[name] = tuple(dict.fromkeys(point.get("contamination", usual) for point in points))
    return levels


def _left_out(results: Results) -> Iterator[str]:
    def columns(scenario: str) -> str | None:
        schema = Schema.of(results.record.scenarios[scenario].schema)
        names = [f"{field.name} (the time)" for field in schema.with_role("time")]
        ids = (field for field in schema.with_role("group", "subject") if field.name != FILE)
        names += [f"{field.name} (the group ID)" for field in ids]
        names += [field.name for field in schema.with_role("ignore")]
        shown = first_of(names, MOST_COLUMNS, "{} more")
        return f"these columns are left out: {listed(shown)}." if shown else None

    return _by_scenario(results, columns)


def _preprocessing(results: Results) -> Iterator[str]:
    def name(step: Step) -> str:
        if network := Embedding.of([step]):
            seen = "patches" if network.patches else "features"
            revision = f", revision {network.revision[:8]}" if network.revision else ""
            return f"the {seen} of {network.model} ({network.size} pixels{revision})"
        return step if isinstance(step, str) else " ".join(f"{k} {v}" for k, v in step.items())

    if any(config.prepare for config in results.record.configs):
        steps = _by_config(results, lambda each: ", then ".join(map(name, each.prepare)) or "none")
        yield f"Preprocessing, learned from the training rows: {steps}."


def _selection(results: Results) -> Iterator[str]:
    record = results.record
    if record.validation:
        yield (
            f"First, {percentage(record.validation)} of each class ({MAX_VALIDATION_ROWS:,} rows "
            "at most) is set aside for validation, and never trained or tested on."
        )
    if is_selected_on_test(results):
        yield "Hyperparameters were SELECTED ON THE TEST SCORE, so these results are optimistic."
    elif any(config.searched for config in record.configs):
        yield "Hyperparameters were selected on the validation rows alone."


def _rule(config: ConfigRecord, results: Results) -> str:
    if config.threshold in _LABELLED:
        return _LABELLED[str(config.threshold)]
    if "threshold" in config.searched:
        return "searched"
    if is_rate(config.threshold):
        held_out = _HELD_OUT[results.record.scenarios[config.scenario].dependence]
        return f"{float(config.threshold) * 100:g}% false alarms, set on {held_out}"
    return str(config.threshold)


def _mix(results: Results) -> Iterator[str]:
    mixes = {name: each.mix for name, each in _scenarios(results).items() if each.mix}
    if mixes:
        shares = span((anomalous / (n + anomalous) for n, anomalous in mixes.values()), percentage)
        where = "" if len(mixes) == len(_scenarios(results)) else f" on {some_of(mixes)}"
        yield f"The classes are weighted{where} as in the whole data, with {shares} anomalies."


def _early_stop(results: Results) -> Iterator[str]:
    record = results.record
    if record.stopped_early:
        yield (
            f"The run stopped early, after {record.repeats} repeats, since every 95% interval was "
            f"within ±{record.stop_within:g}, about as narrow as the rows allow, or clearly behind "
            "another."
        )


def _by_config(results: Results, describe: Callable[[ConfigRecord], str]) -> str:
    """Give a description once if all configurations share it, or else say where each applies."""
    configs = grouped((describe(each), (each.label, each.scenario)) for each in results.configs_run)
    if len(configs) == 1:
        return next(iter(configs))
    labels, scenarios = (list(results.runs[key].unique()) for key in ("detector", "scenario"))

    def where(places: set[tuple[str, str]]) -> str:
        own_labels, own_scenarios = map(set, zip(*places, strict=True))
        who = listed(name for name in labels if name in own_labels)
        on = some_of(name for name in scenarios if name in own_scenarios)
        if len(places) < len(own_labels) * len(own_scenarios):
            return f"in some configurations of {who}"
        if len(own_scenarios) == len(scenarios):
            return f"for {who}"
        return f"on {on}" if len(own_labels) == len(labels) else f"for {who} on {on}"

    return "; ".join(f"{text} ({where(set(places))})" for text, places in configs.items())
