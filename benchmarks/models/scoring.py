"""Score a table a block at a time, so that memory does not grow with its rows."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from occbench.benchmarks.models import destinations, writers
from occbench.benchmarks.models.evaluation import Tally, measure
from occbench.benchmarks.models.model import Model
from occbench.benchmarks.models.model_file import archive
from occbench.benchmarks.models.photos import heat_maps
from occbench.benchmarks.models.photos.intake import ImageSchema
from occbench.benchmarks.models.photos.scoring import score_photos
from occbench.benchmarks.models.settings import Labelling, refuse_photo_settings
from occbench.datasets.dataset import Label
from occbench.datasets.tables import parsing
from occbench.datasets.tables.table import Source
from occbench.detectors._numerics.rows import Array


def score(model: Model, table: Source, *, explain: bool = False) -> Any:
    """Return a DataFrame of ``anomaly_score`` and ``is_anomaly`` for a file or a DataFrame.

    It has a DataFrame's own index, ready to be joined to it. For photographs it has a row for
    each ``file``, and only `score_file` draws heat maps.
    """
    if isinstance(model.intake, ImageSchema):
        if explain:
            raise ValueError("heat maps are files, so use score_file to explain photographs")
        return score_photos(model.trained, model.intake, table).results.to_pandas()
    scored = model.scored(*model.tables.open(table))
    parts = [_results(model, X, scores, explain) for _, X, scores in scored]
    return as_frame(pa.concat_tables(parts or [_no_results(model, explain)]), table)


def score_file(
    model: Model | str | Path,
    table: Source,
    out: str | Path | None,
    *,
    explain: bool = False,
    label: str | None = None,
    normal: Sequence[Label] = (),
    anomalous: Sequence[Label] = (),
    embed: str | None = None,
    device: str = "cpu",
) -> Tally:
    """Write a table again with its scores added, to ``out`` or else to standard output.

    With ``normal`` or ``anomalous`` classes in the column ``label``, also measure the model. A
    photograph's class is its subfolder, and ``embed`` says where the model's network is now.
    """
    out = None if out is None else Path(out)
    destinations.check_destination(out, table, model)
    fitted = model if isinstance(model, Model) else archive.load(model)
    if isinstance(fitted.intake, ImageSchema):
        if label:
            raise ValueError("--label is for tables; a photograph's class is its subfolder")
        if explain:
            heat_maps.folder_for(out)
        verdicts = score_photos(
            fitted.trained, fitted.intake, table, explain=explain, device=device, embed=embed
        )
        verdicts.write(out)
        return verdicts.tally(normal, anomalous)
    refuse_photo_settings({"embed": embed, "device": device})
    opened, encoder = fitted.intake.open(table)
    labelling = Labelling.of(opened, label, normal, anomalous)
    label_places = labelling and opened.find([labelling.column])[0]
    if label_places and label_places in opened.places(fitted.tables.names):
        raise ValueError(
            f"the model learned from {label!r}, so it cannot be measured against it; "
            "fit it with --label or --ignore"
        )
    all_scores, labels = [np.empty(0)], [np.empty(0, str)]

    def joined() -> Iterator[pa.Table]:
        nothing = _no_results(fitted, explain)
        headings = writers.headings(opened, nothing.column_names)
        for block, X, scores in fitted.scored(opened, encoder):
            all_scores.append(scores)
            if label_places:
                classes, codes = parsing.categories(opened.cells(block, label_places))
                labels.append(np.array([*classes, ""])[np.nan_to_num(codes, nan=-1).astype(int)])
            added = _results(fitted, X, scores, explain)
            yield pa.Table.from_arrays([*block.columns, *added.columns], headings)
        if len(all_scores) == 1:
            cells = [pa.array([], pa.string())] * len(opened.headings)
            yield pa.Table.from_arrays([*cells, *nothing.columns], headings)

    writers.write(joined(), out, opened, lambda: encoder.numbers.mark or ".")
    scores, cut = np.concatenate(all_scores), fitted.offset_
    performance = None
    if labelling:
        classes = np.concatenate(labels), labelling.normal, labelling.anomalous
        performance = measure(scores, cut, *classes)
    return Tally(len(scores), int((scores < cut).sum()), performance)


def as_frame(results: pa.Table, source: Source) -> Any:
    import pandas as pd

    frame = results.to_pandas()
    return frame.set_index(source.index) if isinstance(source, pd.DataFrame) else frame


def _results(model: Model, X: Array, scores: Array, explain: bool) -> pa.Table:
    is_alarm = scores < model.offset_
    results = {"anomaly_score": 0 - scores, "is_anomaly": is_alarm.astype(np.int64)}
    return pa.table(
        results | (model.tables.explained(model.trained, X, is_alarm) if explain else {})
    )


def _no_results(model: Model, explain: bool) -> pa.Table:
    return _results(model, model.intake.typical[:0], np.empty(0), explain)
