"""The look that every figure shares, and how one is saved."""

import base64
import io
import math
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from occbench.benchmarks.records import outputs
from occbench.common.progress import say
from occbench.common.writing import is_replaceable, is_stamped, remove, replacing, stamp

# From Okabe and Ito's colours and Tol's, which stay apart for colour-blind readers.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#555555", "#332288", "#56B4E9"),
    *("#9A8700", "#882255", "#44AA99", "#AA4499", "#117733", "#999999"),
)
MARKERS = "osD^vPX<>"
NEW_COLOURS, NEW_MARKERS = ("#E31A1C", "#000000"), "*p"
KNOWN = (
    *("ocsvm", "aen", "rbfdd", "dwsvdd", "knn", "ensemble", "ebfdd", "iforest", "lof", "pca"),
    *("chi-square", "kde", "gmm", "kcm", "svdd", "deep-svdd", "deep-rbfdd", "goad", "dte"),
    *("patch-knn", "lunar", "dif", "ecod", "copod", "inne", "neutral", "slad", "icl", "hbos"),
    "loda",
)
"""Their order gives each a colour and a marker of its own, so add to the end."""
NORMAL, ANOMALOUS, GREY = "#0072B2", "#D55E00", "#777777"
WIDTH, NARROW = 9.0, 5.0
PANELS_ACROSS = 4
ROW_HEIGHT = 0.21
_MAX_LABEL = 28
_FORMS = "png", "pdf"
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "occbench",
    "text.parse_math": False,  # Names are the user's text.
}


@dataclass(frozen=True)
class Picture:
    name: str
    """Of its files."""
    title: str
    figure: Figure
    caption: str

    @property
    def is_narrow(self) -> bool:
        return self.figure.get_figwidth() <= NARROW

    @property
    def address(self) -> str:
        unindented = b" ".join(rendered(self.figure, "svg").split())
        return "data:image/svg+xml;base64," + base64.b64encode(unindented).decode()


@contextmanager
def house_style() -> Iterator[None]:
    with warnings.catch_warnings(), matplotlib.style.context(["default", _STYLE]):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A browser has other fonts.
        yield


def colours(detectors: Iterable[str]) -> dict[str, str]:
    return _assigned_styles(list(detectors), PALETTE, NEW_COLOURS)


def markers(detectors: Iterable[str]) -> dict[str, str]:
    return _assigned_styles(list(detectors), MARKERS, NEW_MARKERS)


def newcomers(detectors: Iterable[str]) -> list[str]:
    return [name for name in detectors if name not in KNOWN]


def _assigned_styles(
    detectors: list[str], usual: Sequence[str], new: Sequence[str]
) -> dict[str, str]:
    """A known detector always has the same. Others get the bold ones, and then any unused."""
    fixed = {name: look for name, look in zip(KNOWN, cycle(usual)) if name in detectors}
    unused = [look for look in usual if look not in fixed.values()]
    return fixed | dict(zip(newcomers(detectors), cycle([*new, *unused])))


def short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _MAX_LABEL else "…" + name[1 - _MAX_LABEL :]


def name_rows(
    axes: Axes, detectors: list[str], new: Collection[str] = (), labels: list[str] | None = None
) -> None:
    """Give each detector a row, from the top, and make any new ones stand out from the rest."""
    axes.set_yticks(range(len(detectors)), labels or list(map(short, detectors)))
    axes.set_ylim(len(detectors) - 0.5, -0.5)
    colour = {} if set(detectors) <= set(new) else colours(new)
    for name, label in zip(detectors, axes.get_yticklabels(), strict=False):  # Some show none.
        if name in colour:
            label.set(color=colour[name], fontweight="bold")


def one_panel(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height))
    return figure, figure.subplots()


def panels(
    count: int, height: float, *, share_y: bool = False, extra_height: float = 0.25
) -> tuple[Figure, list[Axes]]:
    down = math.ceil(count / PANELS_ACROSS)
    across = math.ceil(count / down)
    figure = Figure(figsize=(WIDTH if count > 1 else NARROW, down * height + extra_height))
    grid = list(figure.subplots(down, across, sharey=share_y, squeeze=False).flat)
    for unused in grid[count:]:
        unused.remove()
    return figure, grid[:count]


def rendered(figure: Figure, form: str, maker: str | None = None) -> bytes:
    """With no date in it, so that the same figure gives the same file."""
    metadata = {
        "pdf": {"CreationDate": None, "Creator": maker},
        "png": {"Software": maker},
        "svg": {"Date": None},
    }[form]
    buffer = io.BytesIO()
    figure.savefig(buffer, format=form, dpi=130, metadata=metadata)
    figure.set_layout_engine("none")  # Laying out is the slow part, and once is enough.
    return buffer.getvalue()


def save_figure(figure: Figure, stem: Path) -> None:
    """If a user's file has the name, leave it. The page has the figure in any case."""

    def is_ours(path: Path) -> bool:
        return is_stamped(path) or outputs.is_figure(path)

    for form in _FORMS:
        path = stem.with_name(f"{stem.name}.{form}")
        if not is_replaceable(path, is_ours):
            say(f"{path} is not occbench's, so it is kept, and that figure is not saved there.")
            continue
        with replacing(path, is_ours, "a figure") as partial:
            partial.write_bytes(rendered(figure, form, stamp(path.name)))


def remove_figures(folder: Path, apart_from: Collection[str]) -> None:
    for path in [path for form in _FORMS for path in folder.glob(f"*.{form}")]:
        if path.stem not in apart_from:
            remove(path, lambda each: is_stamped(each) or outputs.is_report_figure(each))
