"""Rank an input's own rows, each scored by a model that did not see it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occbench.common.lists import unrolled
from occbench.datasets.dataset import Dependence, Excerpt
from occbench.datasets.schema import Schema
from occbench.datasets.spelling import printable
from occbench.detectors import thresholds
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import Array
from occbench.models import destinations
from occbench.models.cross_fitting import FOLDS, CrossFit
from occbench.models.inputs import open_input
from occbench.models.inputs.base import Input, Learned, Verdicts
from occbench.models.learning import with_default_detector
from occbench.models.scoring import verdicts_of
from occbench.models.settings import Settings

MIN_ROWS = 2 * FOLDS
N_SHOWN = 5


def scan(
    table: Any,
    detector: Any = None,
    *,
    out: str | Path | None = None,
    params: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    explain: bool = False,
    ignore: Any = None,
    keep: Any = None,
    time: str | None = None,
    group: str | None = None,
    split: Dependence | None = None,
    schema: Any = None,
    seed: int | None = None,
    embed: str | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Rank rows or photographs by cross-validation, with no labels and no clean history.

    It returns what `score` does, and ``anomaly_rank``, which is 1 for the worst. Its
    ``attrs["summary"]`` says how the data was read. The other arguments are those of `fit`.

    Parameters
    ----------
    out, explain
        Also write the result, and explain it, as in `score_file`.
    threshold
        The share of the rows to flag. By default, 0.05.
    """
    given, out = Settings.among(locals()), None if out is None else Path(out)
    destinations.check_destination(out, table := unrolled(table))
    data = open_input(table)
    settings = replace(Settings(data.default_detector), **given)
    if settings.label:  # A scan uses no labels, but a schema may name them.
        unlabelled = settings.schema.updated(Schema.of(ignore=settings.label))
        settings = replace(settings, schema=unlabelled)
    if not thresholds.is_rate(share := settings.new_detector().threshold):
        raise ValueError(f"scan's threshold is the share of the rows to flag, not {share!r}")
    check_device(settings.device)
    data.check(settings, out, explain)
    dataset = data.read(settings := data.completed(settings))
    settings = with_default_detector(settings, dataset, given)
    if (count := len(dataset.labels)) < MIN_ROWS:
        raise ValueError(f"{data.name} has {count} {data.unit}(s); a scan needs {MIN_ROWS}")
    dataset, learned = data.encoded(dataset, settings)
    batch, places = data.whole(dataset)

    fitted = CrossFit.of(dataset, settings, Excerpt(batch.X, batch.metadata), places)
    scores, is_invalid = fitted.scores()
    cutoff = float(np.sort(scores)[max(1, int(float(share) * len(scores)))])
    scores[is_invalid] = scores[is_invalid].clip(max=np.nextafter(cutoff, -np.inf))
    ranks, is_alarm = 1 + scores.argsort(kind="stable").argsort(), scores < cutoff
    verdicts = verdicts_of(scores, cutoff) | {"anomaly_rank": ranks}
    verdicts |= _explained(fitted, data, learned, is_alarm, cutoff) if explain else {}
    if out:
        data.write(iter([(batch.block, verdicts)]), out, cutoff)

    worst = {}
    for model, shown, rows in fitted.batches(is_alarm & (ranks <= N_SHOWN)):
        for at, reason in zip(shown, data.reasons(learned, model, rows), strict=True):
            place, why = data.place.format(batch.block.lines[at]), reason.split("; ")
            worst[ranks[at]] = f"  {place}: {0 - scores[at]:.4g}  {'; '.join(map(printable, why))}"
    unseen = {"random": "it", "ordered": "its period of time", "grouped": f"that {data.group}"}
    lines = [
        dataset.reading,
        f"Each {data.unit} was scored by the one of {len(fitted.models)} {settings.detector} "
        f"models that did not see {unseen[dataset.split]}.",
        f"Flagged the worst {is_alarm.sum():,} of {len(scores):,} {data.unit}s, starting with:",
        *(worst[rank].rstrip() for rank in sorted(worst)),
    ]
    (frame := data.frame(verdicts)).attrs["summary"] = "\n".join(lines)
    return frame


def _explained(
    fitted: CrossFit, data: Input, schema: Learned, is_alarm: Array, threshold: float
) -> Verdicts:
    """The schema's first column only: each model numbers its kernels in its own way."""
    none = data.explained(
        schema, fitted.models[0], Excerpt(schema.typical), np.array([False]), threshold
    )
    name, blank = next(iter(none.items()))
    column = blank.repeat(len(is_alarm))
    for model, at, rows in fitted.batches(is_alarm):
        column[at] = data.explained(schema, model, rows, is_alarm[at], threshold)[name]
    return {name: column}
