"""What drift among the normal rows did to the false alarms."""

from occbench.benchmarks.analysis.wording import some_of, span
from occbench.benchmarks.records.results import Results


def alarms_over_time(results: Results, scenario: str) -> dict[str, list[float]]:
    """Each detector's false-alarm rate in equal runs of the normal test rows, earliest first."""
    configs = (each for each in results.record.configs if each.scenario == scenario)
    return {each.label: rates for each in configs if (rates := each.false_alarms_over_time)}


def drifting_columns(results: Results, scenario: str) -> str:
    names = results.record.scenarios[scenario].drifting
    verb = "drifts" if len(names) == 1 else "drift"
    return f"Among the normal rows, {some_of(names)} {verb}." if names else ""


def drift_sentence(results: Results, label: str) -> str:
    """For a run on one scenario: which columns drift, and how the false alarms vary over time."""
    (scenario,) = results.record.scenarios
    sentence = drifting_columns(results, scenario)
    if sentence and (rates := alarms_over_time(results, scenario).get(label)):
        sentence += (
            f" Over {len(rates)} equal stretches of the test, the false alarms of {label} run from "
            f"{span(rates, '{:.0%}'.format)}."
        )
    return sentence
