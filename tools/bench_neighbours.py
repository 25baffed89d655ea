"""Time the neighbour search against faiss's flat index, and `lof` against scikit-learn's."""

import os
from functools import partial
from typing import Any

import numpy as np
from measuring import Work, measure, timed
from parts import Part, table
from sklearn.neighbors import LocalOutlierFactor
from threadpoolctl import ThreadpoolController

from occbench.common.arrays import Array
from occbench.datasets import load_dataset
from occbench.detectors import LOF
from occbench.detectors._numerics.neighbours import nearest

K, WARM_UP_ROWS = 20, 1000
# The data, its columns, the points and the queries. With no queries, the points search each other.
SEARCHES = [
    ("Gaussian", 20, 100_000, 10_000),
    ("Gaussian", 20, 30_000, 0),
    ("Gaussian", 784, 20_000, 5000),
    ("Gaussian", 784, 8000, 0),
    ("MNIST", 784, 20_000, 5000),
]
LOF_CASES = [(20, 80_000, 20_000), (5, 80_000, 20_000)]  # At 5 columns scikit-learn uses a tree.
TIMES = "Times are CPU seconds on one thread after a small warm-up, and the best of a few if short."
SEARCH_METHOD = f"""\
Each side starts from the same float32 rows, builds what it needs, and finds the {K} nearest \
points of each query. With no queries, it finds each point's {K} nearest others. The rival is \
`IndexFlatL2` of faiss {{}}, which ranks in float32; occbench ranks in float64. Both have the \
same OpenBLAS kernels. {TIMES}"""
LOF_METHOD = f"""\
Each side fits distinct Gaussian rows with {K} neighbours and scores more of them. The rival is \
scikit-learn's `LocalOutlierFactor(novelty=True)`. {TIMES}"""
SPEED = {"occbench": "{seconds:.2f} s", "Rival": "{rival_seconds:.2f} s", "Ratio": "{ratio:.1f}×"}


def drawn(data: str, columns: int, n_points: int, n_queries: int) -> list[Array]:
    rng, count = np.random.default_rng(0), n_points + n_queries
    X = load_dataset("mnist").X[:count] if data == "MNIST" else rng.normal(size=(count, columns))
    return np.split(X, [n_points])


def side_by_side(ours: Any, rival: Any, *inputs: Array) -> tuple[dict[str, float], Array, Array]:
    for side in ours, rival:
        side(*(rows[:WARM_UP_ROWS] for rows in inputs))
    seconds, found = timed(partial(ours, *inputs))
    theirs, expected = timed(partial(rival, *inputs))
    return {"seconds": seconds, "rival_seconds": theirs, "ratio": theirs / seconds}, found, expected


def prepare_search(data: str, *sizes: int) -> Work:
    # faiss ships an old OpenBLAS, which falls back to slow kernels on a newer processor.
    for library in ThreadpoolController().select(internal_api="openblas").info():
        os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])
    import faiss

    def ours(points: Array, queries: Array) -> Array:
        return nearest(points, K, queries if len(queries) else None).indices

    def rival(points: Array, queries: Array) -> Array:
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points)
        if len(queries):
            return index.search(queries, K)[1]
        return index.search(points, K + 1)[1][:, 1:]

    def run() -> dict[str, Any]:
        inputs = (rows.astype(np.float32) for rows in drawn(data, *sizes))
        row, found, expected = side_by_side(ours, rival, *inputs)
        agreement = (found[:, :, None] == expected[:, None]).any(axis=2).mean()
        return row | {"agreement": agreement, "faiss": faiss.__version__}

    return run


def neighbours(share: float) -> Part:
    rows = []
    for data, columns, *counts in SEARCHES:
        points, queries = (round(share * count) for count in counts)
        case = {"data": data, "columns": columns, "points": points, "queries": queries}
        rows.append(case | measure(partial(prepare_search, data, columns, points, queries)).result)
    sizes = {"Columns": "{columns}", "Points": "{points:,}", "Queries": "{queries:,}"}
    shown = table(rows, {"Data": "{data}", **sizes, **SPEED, "Same neighbours": "{agreement:.3%}"})
    return Part("Neighbours against faiss", rows, [SEARCH_METHOD.format(rows[0]["faiss"]), shown])


def prepare_lof(*sizes: int) -> Work:
    def scores(model: Any, train: Array, test: Array) -> Array:
        return model.fit(train).score_samples(test)

    def run() -> dict[str, float]:
        models = LOF(threshold="native"), LocalOutlierFactor(novelty=True)
        ours, rival = (partial(scores, model) for model in models)
        row, found, expected = side_by_side(ours, rival, *drawn("Gaussian", *sizes))
        return row | {"largest_gap": np.abs(found - expected).max()}

    return run


def lof(share: float) -> Part:
    rows = []
    for columns, *counts in LOF_CASES:
        fitted, scored = (round(share * count) for count in counts)
        case = {"columns": columns, "fitted": fitted, "scored": scored}
        rows.append(case | measure(partial(prepare_lof, columns, fitted, scored)).result)
    sizes = {"Columns": "{columns}", "Rows fitted": "{fitted:,}", "Rows scored": "{scored:,}"}
    shown = table(rows, {**sizes, **SPEED, "Largest gap in a score": "{largest_gap:.0e}"})
    return Part("`lof` against scikit-learn's", rows, [LOF_METHOD, shown])
