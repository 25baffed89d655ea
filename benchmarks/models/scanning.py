"""Rank a table's own rows, each scored by a model that did not see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from occbench.benchmarks.models import cross_fitting, writers
from occbench.benchmarks.models.learning import learn, read_dataset, read_whole
from occbench.benchmarks.models.photos.album import are_photos
from occbench.benchmarks.models.photos.scoring import Verdicts, scan_photos
from occbench.benchmarks.models.scoring import as_frame
from occbench.benchmarks.models.settings import Settings, refuse_photo_settings
from occbench.benchmarks.models.table_intake import TableSchema
from occbench.common.progress import rows_bar
from occbench.datasets.dataset import Dependence
from occbench.datasets.spelling import printable
from occbench.datasets.tables import parsing
from occbench.datasets.tables.table import BLOCK_CELLS, Block, Source, Table, open_table

N_SHOWN = 5


@dataclass(frozen=True)
class Scan:
    table: Table
    cells: Block
    results: pa.Table
    decimal: str
    summary: str
    """How the table was read, and its worst rows, as text to print."""

    def write(self, out: Path) -> None:
        """Write the table again, with the results added."""
        headings = writers.headings(self.table, self.results.column_names)
        whole = pa.Table.from_arrays([*self.cells.columns, *self.results.columns], headings)
        size = 1 + BLOCK_CELLS // len(headings)
        blocks = (whole.slice(start, size) for start in range(0, len(whole), size))
        writers.write(blocks, out, self.table, lambda: self.decimal)


def scan(
    table: Source,
    detector: str | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    explain: bool = False,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    time: str | None = None,
    group: str | None = None,
    split: Dependence | None = None,
    seed: int | None = None,
    embed: str | None = None,
    device: str | None = None,
) -> Any:
    """Return a DataFrame of ``anomaly_score``, ``is_anomaly`` and ``anomaly_rank``, 1 the worst.

    ``threshold`` is the share of the rows to flag, 0.05 by default. The other arguments are those
    of `fit`, and ``attrs["summary"]`` says how the table was read.
    """
    found = scanned(table, **Settings.among(locals()), explain=explain)
    frame = as_frame(found.results, table)
    frame.attrs["summary"] = found.summary
    return frame


def scanned(source: Source, *, explain: bool, **options: Any) -> Scan | Verdicts:
    given = Settings.among(options)
    if are_photos(source):
        return scan_photos(source, given, explain=explain)
    refuse_photo_settings(given)
    share = cross_fitting.share_to_flag(settings := Settings(**given))
    table = read_whole(open_table(source))
    cells = next(table.blocks)
    dataset, columns = read_dataset(replace(table, blocks=iter([cells])), settings)
    if len(dataset.X) < cross_fitting.MIN_ROWS:
        raise ValueError(
            f"{table.name} has {len(dataset.X)} row(s); a scan needs {cross_fitting.MIN_ROWS}"
        )

    # The data set lacks the empty rows. They teach nothing, so any model may score them.
    is_empty = np.all([parsing.are_blank(column) for column in cells.columns], axis=0)
    places, X = np.flatnonzero(~is_empty), np.full((len(is_empty), dataset.X.shape[1]), np.nan)
    X[places] = dataset.X
    folds, intake = cross_fitting.folds(dataset, settings.seed), TableSchema.of(columns, dataset.X)
    parts = [places[fold] for fold in folds]
    parts[0] = np.concatenate([parts[0], np.flatnonzero(is_empty)])

    models, landmarks = [], []
    scores, is_ruled_out = np.empty(len(X)), np.empty(len(X), dtype=bool)
    with rows_bar("Scanning", len(X)) as advance:
        for fold, part in zip(folds, parts, strict=True):
            rows = np.delete(np.arange(len(dataset.X)), fold)
            # The cut comes from all of the scores, so no model needs rows held out for its own.
            models.append(model := learn(dataset, rows, replace(settings, threshold="mean-std")))
            scores[part] = model.score_samples(X[part])
            is_ruled_out[part] = model.preprocessor.breaks_a_rule(X[part])
            landmarks.append(cross_fitting.landmarks(model, dataset.X, rows))
            advance(len(part))
    scores = cross_fitting.on_one_scale(scores, parts, np.array(landmarks))
    cut = cross_fitting.cut(scores, share)
    scores[is_ruled_out] = scores[is_ruled_out].clip(max=np.nextafter(cut, -np.inf))

    order, is_alarm = np.argsort(scores, kind="stable"), scores < cut
    ranks, reasons = 1 + np.argsort(order), np.full(len(X), "", dtype=object)
    for model, part in zip(models, parts, strict=True):
        told = part[is_alarm[part] & (explain | (ranks[part] <= N_SHOWN))]
        reasons[told] = intake.explanations(model, X[told])
    results = {"anomaly_score": 0 - scores, "is_anomaly": is_alarm.astype(np.int64)}
    results |= {"anomaly_rank": ranks} | ({"explanation": reasons.tolist()} if explain else {})

    unseen = {"random": "it", "ordered": "its period of time", "grouped": "its subject"}
    lines = [
        dataset.reading,
        f"Each row was scored by the one of {len(folds)} {settings.detector} models that did not "
        f"see {unseen[dataset.dependence]}.",
        f"Flagged the worst {is_alarm.sum():,} of {len(X):,} rows, starting with:",
        *(
            f"  line {cells.lines[at]}: {0 - scores[at]:.4g}  "
            + "; ".join(map(printable, reasons[at].split("; ")))
            for at in order[:N_SHOWN]
            if is_alarm[at]
        ),
    ]
    decimal = next((column.decimal for column in columns if column.decimal), ".")
    return Scan(table, cells, pa.table(results), decimal, "\n".join(lines))
