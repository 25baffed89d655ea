"""Attribute a row's anomaly score to the table's own columns, through the preprocessing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from occbench.common.arrays import Array
from occbench.common.wording import first_few
from occbench.datasets.dataset import Excerpt
from occbench.datasets.preprocessing.observation import RULES
from occbench.detectors._numerics.rows import squared_norms
from occbench.detectors.base import occlusion, optional_method
from occbench.training.trained import Trained

MOST_NAMED = 3
LEAST_SHARE = 0.1


def method(trained: Trained, name: str) -> Callable[[Array], Any] | None:
    return optional_method(trained.detector, name)


def reasons(trained: Trained, rows: Excerpt, typical: Array, names: Sequence[str]) -> list[str]:
    """The rule that each row broke, or else its main columns: "load (71%); site (20%)"."""
    found = np.array(broken_rules(trained, rows, names), object)
    is_open = found == ""
    parts, steadiness = attributions(trained, rows[is_open], typical)
    found[is_open] = [
        explanation(row, names, each) for row, each in zip(parts, steadiness, strict=True)
    ]
    return list(found)


def broken_rules(trained: Trained, rows: Excerpt, names: Sequence[str]) -> list[str]:
    found = np.full(len(rows), "", object)
    for model, is_its in trained.models_for(rows):
        if validator := model.preprocessor.validator:
            found[is_its] = validator.reasons(model.readings(rows[is_its]), _as_read(model, names))
    if rows.observed:
        found = np.where(found == "", _passed_limits(trained, rows, names), found)
    if constraints := trained.preprocessor.constraints:
        limits = np.array(constraints.reasons(rows.alone().X, names), object)
        found = np.where(limits == "", found, limits)
    return list(found)


def moved(trained: Trained, rows: Excerpt, names: Sequence[str]) -> Array:
    """For each row of a log, the sensors that are away from their training, as "flow; load"."""
    flags = rows.among(rows.observed.observation.moved)
    sources = trained.preprocessor.encoded_sources
    starts = np.flatnonzero(np.diff(flags, axis=0, prepend=~flags[:1]).any(axis=1))
    texts = ["; ".join(names[at] for at in np.unique(sources[row])) for row in flags[starts]]
    return np.array(texts, object).repeat(np.diff(starts, append=len(flags)))


def _passed_limits(trained: Trained, rows: Excerpt, names: Sequence[str]) -> Array:
    observation, sources = rows.observed.observation, trained.preprocessor.encoded_sources
    names = _as_read(trained, names)
    beyond, silences = rows.among(observation.beyond), rows.among(observation.silence)
    texts = np.full(len(rows), "", object)
    for place in np.flatnonzero(beyond.any(axis=(1, 2)) | (silences > 0)):
        row, silence = beyond[place], silences[place]
        found = [f"no row came for {timedelta(seconds=round(silence))}"] if silence else []
        found += [f"{names[sources[at]]} is {RULES[rule]}" for at, rule in np.argwhere(row.T)]
        texts[place] = first_few(list(dict.fromkeys(found)), separator="; ")
    return texts


def _as_read(trained: Trained, names: Sequence[str]) -> list[str]:
    counters = trained.preprocessor.counters
    rates = counters.columns if counters else ()
    return [f"the rate of {name}" if at in rates else name for at, name in enumerate(names)]


def attributions(trained: Trained, rows: Excerpt, typical: Array) -> tuple[Array, Array]:
    """Return each column's attribution in each row, and how much of that is for its roughness.

    The latter is negative for a sensor that is too steady. Only a log has any.
    """
    parts, of_roughness = np.zeros((2, len(rows), typical.shape[1]))
    for model, is_its in trained.models_for(rows):
        parts[is_its], of_roughness[is_its] = _model_attributions(model, rows[is_its], typical)
    return parts, of_roughness


def _model_attributions(model: Trained, rows: Excerpt, typical: Array) -> tuple[Array, Array]:
    own, preprocessor = method(model, "explain"), model.preprocessor
    found, of_roughness = np.zeros((2, len(rows), typical.shape[1]))
    is_centred = preprocessor.looks_back or preprocessor.adjustments
    if (sources := preprocessor.sources) is not None and (own or is_centred):
        prepared = model.prepared(rows)
        if own:
            given = np.asarray(own(prepared))
        else:
            given = occlusion(model.detector.score_samples, prepared, np.zeros(prepared.shape[1]))
        if given.shape != prepared.shape:
            raise ValueError(
                f"the detector's explain(X) must give an array shaped like X, {prepared.shape}, "
                f"not {given.shape}"
            )
        if is_centred:  # Where a score has saturated, the distance from the centre stands in.
            given = np.where((given > 0).any(axis=1, keepdims=True), given, np.square(prepared))
        np.add.at(found.T, sources, given.T)
        if preprocessor.roughness_width:
            steps = np.s_[-preprocessor.roughness_width :]
            np.add.at(
                of_roughness.T, sources[steps], (given.clip(min=0) * np.sign(prepared)).T[steps]
            )
    elif rows.observed:  # A later step has mixed the charts' residuals.
        squares = np.square(rows.among(rows.observed.observation.residuals)).sum(axis=1)
        np.add.at(found.T, preprocessor.encoded_sources, squares.T)
    elif is_centred:  # A step has mixed the columns, so each is made typical throughout.
        found = occlusion(lambda X: model.own_scores(replace(rows, X=X)), rows.X, typical)
    else:
        found = occlusion(model.score_samples, rows.alone().X, typical)
    found = found.clip(min=0)
    # Where a score has saturated, no single column moves it.
    if (is_stuck := ~(found.sum(axis=1) > 0)).any():
        found[is_stuck] = _departures(model, rows[is_stuck].alone().X, typical)
    return found, of_roughness


def _departures(trained: Trained, X: Array, typical: Array) -> Array:
    """The squared distance from the typical row that each column's value causes by itself."""
    prepare, places = trained.preprocessor.transform, np.arange(X.shape[1])
    alone, centre = (np.where(places == at, X, typical) for at in places), prepare(typical)
    return np.column_stack([squared_norms(prepare(rows) - centre) for rows in alone])


def explanation(row: Array, names: Sequence[str], of_roughness: Array) -> str:
    """Name a row's main columns, as in "flow (71%, too steady); load (20%)"."""
    shares = row / (row.sum() or 1)

    def named(at: int) -> str:
        symptom = ", too steady" if of_roughness[at] < 0 else ", too noisy"
        return (
            f"{names[at]} ({shares[at]:.0%}{symptom * bool(abs(of_roughness[at]) > row[at] / 2)})"
        )

    return "; ".join(map(named, main_columns(row)))


def main_columns(row: Array) -> list[int]:
    least = min(LEAST_SHARE * row.sum(), row.max())
    return [int(at) for at in np.argsort(-row, kind="stable")[:MOST_NAMED] if row[at] >= least > 0]
