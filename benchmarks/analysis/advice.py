"""What to do after a comparison on one's own file: which detector to fit, or none."""

import os
import shlex
from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.benchmarks.analysis.conclusion import FEW_ANOMALIES, caveats
from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.significance import beaten_by_leader, low_power, untestable
from occbench.benchmarks.planning.scenario_spec import ScenarioSpec
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.statistics.p_values import ALPHA, bonferroni, fisher_exact, mann_whitney
from occbench.common.wording import counted, percentage, some_of, span
from occbench.detectors.thresholds import is_rate
from occbench.splitting.split import is_fixed

# To be of use, a detection rate must pass the false-alarm rate by this much, or by this factor.
LEAST_GAIN = 0.1
LEAST_RATIO = 5
TIE = 0.05


@dataclass(frozen=True)
class Performance:
    """How one detector did, and on how many independent rows or subjects."""

    label: str
    detection: float
    false_alarms: float
    precision: float
    roc_auc: float
    n_normal: int
    n_anomalous: int
    n_rivals: int
    """The detectors that were tried, each of which could have done well by chance."""

    @classmethod
    def of(cls, ranking: Ranking, label: str) -> Self:
        results = ranking.results
        mean = results.runs[results.runs["detector"] == label].mean(numeric_only=True)
        (scenario,) = results.record.scenarios.values()
        n_normal, n_anomalous = mean["n_test_normal"], mean["n_test"] - mean["n_test_normal"]
        if scenario.mix and not is_fixed(scenario.split):  # Each repeat tests other normal rows.
            n_normal = min(scenario.mix[0], n_normal * results.repeats)
        distinct = np.divide(scenario.mix or (n_normal, n_anomalous), scenario.copies)
        units = scenario.subjects or distinct
        if scenario.dependence == "ordered":
            run = _run_length(results, label, mean["false_alarm_rate"], n_normal)
            n_normal, n_anomalous = max(1, n_normal / run), max(1, n_anomalous / run)
        return cls(
            label,
            detection=mean["detection_rate"],
            false_alarms=mean["false_alarm_rate"],
            precision=mean["precision"],
            roc_auc=mean["roc_auc"],
            n_normal=round(min(n_normal, units[0])),
            n_anomalous=round(min(n_anomalous, units[1])),
            n_rivals=len(ranking.contenders),
        )

    @property
    def works(self) -> bool:
        """Whether it flags anomalies more often than normal rows, by Fisher's exact test."""
        caught = round(self.detection * self.n_anomalous)
        false_alarms = round(self.false_alarms * self.n_normal)
        p = fisher_exact(caught, self.n_anomalous, false_alarms, self.n_normal)
        useful = min(self.false_alarms + LEAST_GAIN, self.false_alarms * LEAST_RATIO)
        return self.detection > useful and bonferroni(p, self.n_rivals) < ALPHA

    @property
    def ranks_well(self) -> bool:
        """Whether some threshold would work, by Mann and Whitney's test."""
        p = mann_whitney(self.roc_auc, self.n_anomalous, self.n_normal)
        return self.roc_auc - 0.5 > LEAST_GAIN and bonferroni(p, self.n_rivals) < ALPHA


def _run_length(results: Results, label: str, rate: float, n_normal: float) -> float:
    """How many rows in time order tell as much as one independent row: the design effect.

    It is measured on the false alarms. A useless detector would flag anomalies in the same bursts.
    """
    jackknife = next((c.jackknife for c in results.record.configs if c.label == label), None)
    if jackknife is None or rate in (0, 1):
        return 1
    variance = sum(each**2 for each in jackknife.normal.deviations.get("false_alarm_rate", []))
    return max(1, variance * n_normal / (rate * (1 - rate)))


def recommended(results: Results) -> str | None:
    """The detector that the conclusion names and `fit --from` takes. None if all failed."""
    ranking = Ranking.of(results)
    leader = next(iter(ranking.mean_ranks.index), None)
    return _recommended(ranking) if has_advice(ranking) else leader


def _recommended(ranking: Ranking) -> str:
    """With rare anomalies, flagging nothing can rank first, so prefer one that beats chance."""
    labels = [str(label) for label in ranking.mean_ranks.index]
    performances = (Performance.of(ranking, label) for label in labels)
    working = [each for each in performances if each.works]
    if not working:
        return labels[0]
    # With a test file, the split is official, and `fit` remakes the very model that was tested.
    if all(each.split == "ordered" for each in ranking.results.record.scenarios.values()):
        # A threshold varies with the period and `fit` sets a new one, so ROC-AUC breaks ties.
        values = ranking.overall
        tied = [e for e in working if abs(values[e.label] - values[working[0].label]) <= TIE]
        return max(tied, key=lambda each: each.roc_auc).label
    return working[0].label


def has_advice(ranking: Ranking) -> bool:
    """Advice is for a whole comparison by its own metric, so any other view of it has none."""
    results = ranking.results
    is_as_run = results is ranking.whole and ranking.metric_name == results.record.metric
    return is_as_run and _is_comparison(results) and bool(ranking.contenders)


def advice(ranking: Ranking) -> list[str]:
    """The paragraphs that open a comparison's results. Any other run has none."""
    if not has_advice(ranking):
        return []
    results, label = ranking.results, _recommended(ranking)
    best = Performance.of(ranking, label)
    if not best.works:
        return [_nothing_works(ranking), _basis(ranking, label)]
    return [
        f"Use {label}. It catches {_share(best.detection)} of the anomalies, with false alarms on "
        f"{_share(best.false_alarms)} of the normal rows. Where {_share(_prevalence(ranking))} of "
        f"the rows are anomalies, as here, {_share(best.precision)} of its alarms are real.",
        _fit_command(results),
        " ".join(filter(None, [_basis(ranking, label), *_cautions(ranking, best)])),
    ]


def _is_comparison(results: Results) -> bool:
    """Whether the run is like `occbench compare`'s: one file, with its own share of anomalies."""
    suite = results.record.suite or {"mix": "test"}
    if suite["mix"] != "data" or results.record.axes or len(suite["scenarios"]) > 1:
        return False
    return all(spec.keys() & {"file", "in_memory"} for spec in suite["scenarios"].values())


def _nothing_works(ranking: Ranking) -> str:
    performances = [Performance.of(ranking, label) for label in ranking.contenders]
    best = max(performances, key=lambda each: each.detection - each.false_alarms)
    by_auc = max(performances, key=lambda each: each.roc_auc)
    rates = (
        f"The best, {best.label}, catches {_share(best.detection)} of the anomalies with false "
        f"alarms on {_share(best.false_alarms)} of the normal rows"
    )
    # With few rows even perfect rates fail the test, and no other threshold would help.
    if min(best.n_anomalous, best.n_normal) < FEW_ANOMALIES:
        if best.n_anomalous <= best.n_normal:
            few = counted(best.n_anomalous, "independent anomaly", "independent anomalies")
        else:
            few = counted(best.n_normal, "independent normal row", "independent normal rows")
        return (
            f"Nothing works beyond doubt. {rates}, but with {few} that could be luck. Label more."
        )
    if by_auc.ranks_well:
        return (
            f"Nothing works at this threshold. {rates}, which is too near chance. {by_auc.label} "
            f"does tell them apart in part (ROC-AUC {by_auc.roc_auc:.2f}), so if you can afford "
            "more false alarms, try a higher --threshold."
        )
    return (
        f"Nothing works: every detector is near chance. {rates}, and the highest ROC-AUC is "
        f"{by_auc.roc_auc:.2f}, where guessing gets 0.50. Look for measurements in which the "
        "anomalies show."
    )


def _basis(ranking: Ranking, label: str) -> str:
    """Say which rows were tested, since the results hold only for data like them."""
    record = ranking.results.record
    (scenario,) = record.scenarios.values()
    tested = {
        "random": "rows that were held out at random",
        "grouped": "subjects that training never saw",
        "official": "the test rows",
        "ordered": f"the anomalies and the latest {_share(1 - scenario.train_fraction)} of the "
        "normal rows, after training on the earlier ones",
    }[scenario.split]
    sentences = [f"The results are for {tested}.", drift_sentence(ranking.results, label)]
    if failed := [str(name) for name in ranking.mean if name not in ranking.contenders]:
        sentences.append(f"{some_of(failed)} failed, and took no part.")
    return " ".join(filter(None, sentences))


def _cautions(ranking: Ranking, best: Performance) -> list[str]:
    (config,) = (config for config in ranking.results.record.configs if config.label == best.label)
    cautions = []
    if is_rate(config.threshold) and best.false_alarms > 2 * float(config.threshold):
        cautions.append(f"The threshold was set for {_share(float(config.threshold))}, and missed.")
    first = str(ranking.mean_ranks.index[0])
    others = ranking.mean_ranks.index.drop(best.label)
    if first != best.label:
        why = f"{best.label} tells the classes apart better (ROC-AUC {best.roc_auc:.3f})"
        why = why if Performance.of(ranking, first).works else "its alarms are too near chance"
        cautions.append(f"{first} ranks first by {ranking.title}, but {why}.")
    elif len(others) and (reason := untestable(ranking)):
        cautions.append(f"Others may do as well. {reason}")
    else:  # A rival that is no better than chance is no alternative, however weak the test.
        unbeaten = others.difference(beaten_by_leader(ranking), sort=False)
        if near := [label for label in unbeaten if Performance.of(ranking, label).works]:
            cautions.append(f"It is not significantly better than {some_of(near)}.")
            cautions += low_power(ranking)
    return cautions + caveats(ranking)


def _prevalence(ranking: Ranking) -> float:
    (scenario,) = ranking.results.record.scenarios.values()
    if scenario.mix:
        return scenario.mix[1] / sum(scenario.mix)
    runs = ranking.results.runs
    return 1 - float(runs["n_test_normal"].sum() / runs["n_test"].sum())


def _fit_command(results: Results) -> str:
    """With paths from the present folder, so that it can be pasted."""
    assert results.record.suite is not None
    ((name, saved),) = results.record.suite["scenarios"].items()
    if saved.get("in_memory"):
        return f"occbench.fit(data, comparison={os.path.relpath(results.folder)!r})"
    (spec,) = ScenarioSpec.model_validate(saved).located(name, results.folder).values()
    *files, folder = (os.path.relpath(path) for path in (*spec.file, results.folder))
    return shlex.join(["occbench", "fit", *files, "--from", folder, "--out", f"{name}.model"])


def _share(share: float) -> str:
    return f"{share:.0%}" if 0.1 <= share <= 0.99 else percentage(share)


def drifting_columns(results: Results, scenario: str) -> str:
    names = results.record.scenarios[scenario].drifting
    verb = "drifts" if len(names) == 1 else "drift"
    return f"Among the normal rows, {some_of(names)} {verb}." if names else ""


def drift_sentence(results: Results, label: str) -> str:
    """For a run on one scenario: which columns drift, and how the false alarms vary over time."""
    (scenario,) = results.record.scenarios
    sentence = drifting_columns(results, scenario)
    (config,) = (config for config in results.record.configs if config.label == label)
    if sentence and (rates := config.false_alarms_over_time):
        sentence += (
            f" Over {len(rates)} equal stretches of the test, the false alarms of {label} run from "
            f"{span(rates, '{:.0%}'.format)}."
        )
    return sentence
