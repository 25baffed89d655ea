"""Draw the RBFDD paper's Figure 2, and the centres that RBFDD learns from whole images."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from occbench.benchmarks.report.plot_style import ANOMALOUS, NORMAL, WIDTH, house_style, save_figure
from occbench.common.arrays import Array
from occbench.common.progress import say
from occbench.datasets import DataUnavailableError, load_scenario
from occbench.detectors import RBFDD, create

N_KERNELS = 5
SURFACES = {"rbfdd": "RBFDD", "ocsvm": "OCSVM", "dwsvdd": "DW-SVDD", "aen": "AEN"}
GRID_POINTS = 160


def fitted(name: str, X: Array, **params: Any) -> Any:
    if name == "rbfdd":  # The largest β in the paper's Table 3, since compactness is the point.
        params = {"n_kernels": N_KERNELS, "beta": 0.5} | params
    return create(name, threshold="mean-std", random_state=0, **params).fit(X)


def surfaces(images: Array) -> Figure:
    points = PCA(2, svd_solver="covariance_eigh").fit_transform(images.astype(np.float64))
    reach = 1.35 * np.abs(points).max()
    x, y = np.meshgrid(*[np.linspace(-reach, reach, GRID_POINTS)] * 2)
    figure = Figure(figsize=(WIDTH, 6.0))
    grid = figure.subplots(2, 3, sharex=True, sharey=True)
    untrained = fitted("rbfdd", points, epochs=1, learning_rate=1e-9)
    draw_kernels(grid[0, 0], untrained, points, "RBFDD's kernels, from k-means")
    draw_kernels(grid[1, 0], fitted("rbfdd", points), points, "RBFDD's kernels, trained")
    for axes, (name, title) in zip(grid[:, 1:].flat, SURFACES.items(), strict=True):
        model = fitted(name, points)
        scores = model.score_samples(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
        shades = axes.contourf(x, y, scores, 14, cmap="Blues")
        line = axes.contour(x, y, scores, [model.offset_], colors=ANOMALOUS, linestyles="solid")
        axes.set(title=title, aspect="equal", xlim=(-reach, reach), ylim=(-reach, reach))
    bar = figure.colorbar(shades, ax=grid, shrink=0.5, ticks=shades.levels[[0, -1]])
    bar.set_ticklabels(["unusual", "normal"])
    handles = [grid[0, 0].lines[0], grid[0, 0].patches[0], line.legend_elements()[0][0]]
    labels = ["images of the digit 0", "receptive field (one spread)", "threshold (Eq. 16)"]
    figure.legend(handles, labels, loc="outside upper center", ncols=3, markerscale=6)
    figure.supxlabel("first principal component", fontsize="medium")
    figure.supylabel("second principal component", fontsize="medium")
    return figure


def draw_kernels(axes: Axes, model: RBFDD, points: Array, title: str) -> None:
    axes.plot(*points.T, ".", color="0.7", ms=1, rasterized=True, zorder=0)
    axes.plot(*model.centres_.T, "+", color=NORMAL, ms=8)
    for centre, spread in zip(model.centres_, model.spreads_, strict=True):
        axes.add_patch(Circle(centre, spread, fc=(NORMAL, 0.12), ec=NORMAL))
    axes.set(title=title, aspect="equal")


def centres(images: Array) -> Figure:
    model = fitted("rbfdd", images)
    figure = Figure(figsize=(WIDTH, 1.9))
    for axes, kernel in zip(
        figure.subplots(1, N_KERNELS), np.argsort(-model.weights_), strict=True
    ):
        axes.imshow(model.centres_[kernel].reshape(28, 28), cmap="gray_r", vmin=0, vmax=1)
        axes.set_title(f"weight {model.weights_[kernel]:.2f}, spread {model.spreads_[kernel]:.1f}")
        axes.set_axis_off()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    out = parser.parse_args().out
    try:
        zeros = load_scenario("mnist-0-1").normal
    except DataUnavailableError as error:
        # `make reproduce` goes on to the other data sets, and fails at the end for this one.
        return say(f"Figure 2 is not drawn: {error}")
    with house_style(), threadpool_limits(1):
        save_figure(surfaces(zeros), out / "surfaces")
        save_figure(centres(zeros), out / "centres")
    return say(f"Figure 2 is in {out}")


if __name__ == "__main__":
    main()
