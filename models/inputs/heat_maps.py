"""Show where each alarm's defect is: a picture for each, and one page of the worst."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.records import outputs
from occbench.common.arrays import Array
from occbench.common.writing import check_replaceable, is_stamped, remove, replacing, stamp
from occbench.datasets.images.decoding import ImageFiles, printable_path
from occbench.models.writers import SUFFIXES, added_columns

SIDE = 448
MOST_ON_THE_PAGE = 40
PAGE, HEAT_MAPS = "index.html", "-heat-maps"
_MARK = b'<meta name="generator" content="occbench">'
_TABLE = re.compile(r'<meta name="table" content="(\.\w+)">')
_KIND = "a heat map"


def folder_for(out: Path) -> Path:
    """Return where a scored table's heat maps go: never among those of another table."""
    out = out.parent.resolve() / out.name
    folder, with_suffix = (out.with_name(name + HEAT_MAPS) for name in (out.stem, out.name))
    if with_suffix.exists() or _is_another_tables(folder, out):
        folder = with_suffix
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"the heat maps would replace {folder}; give --out another name")
    check_replaceable(folder / PAGE, _is_page, _KIND)
    return folder


def write(out: Path, photos: ImageFiles, grids: Array, scores: Array, threshold: float) -> Array:
    """Replace the heat maps of the table ``out``, and return each one's path from beside it.

    Only an alarm has a grid of heat. ``scores`` and ``threshold`` are anomaly scores.
    """
    import jinja2
    from PIL.PngImagePlugin import PngInfo

    folder = folder_for(out)
    page = _page_in(folder)
    old = set() if _TABLE.search(page) else outputs.heat_maps(folder, page)

    def is_ours(path: Path) -> bool:
        return path.name in old or is_stamped(path)

    ranked = [at for at in np.argsort(-scores, kind="stable") if grids[at] is not None]
    names = {at: f"{rank:04}-{photos.paths[at].stem[:80]}.png" for rank, at in enumerate(ranked, 1)}
    for name in names.values():
        check_replaceable(folder / name, is_ours, _KIND, photos.paths)
    shown: list[tuple[str, float, str, str]] = []
    for at in ranked:
        photo = photos.open(at, SIDE).convert("RGB")
        scale = SIDE / max(photo.size)
        photo = photo.resize([max(1, round(side * scale)) for side in photo.size])
        marked, metadata = _overlaid(photo, grids[at]), PngInfo()
        metadata.add_text("Software", stamp(names[at]))
        with replacing(folder / names[at], is_ours, _KIND) as partial:
            marked.save(partial, "PNG", pnginfo=metadata)
        if len(shown) < MOST_ON_THE_PAGE:
            shown.append((photos.caption(at), scores[at], _data_url(photo), _data_url(marked)))
    for path in set(folder.glob("*.png")) - {folder / name for name in names.values()}:
        remove(path, is_ours)
    template = Path(__file__).with_name("heat_maps.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        shown=shown,
        n_alarms=len(ranked),
        n_images=len(photos),
        threshold=threshold,
        suffix=out.suffix,
    )
    with replacing(folder / PAGE, _is_page, _KIND) as partial:
        partial.write_text(page, "utf-8", errors="replace")
    paths = np.full(len(photos), "", dtype=object)
    paths[ranked] = [printable_path(f"{folder.name}/{names[at]}") for at in ranked]
    return paths


def _is_page(path: Path) -> bool:
    return _MARK in path.read_bytes()


def _page_in(folder: Path) -> str:
    page = folder / PAGE
    return page.read_text("utf-8", errors="replace") if page.is_file() and _is_page(page) else ""


def _is_another_tables(folder: Path, out: Path) -> bool:
    """Whether the folder is another table's, as a.xlsx's is to a.csv. An old page names none."""
    page = _page_in(folder)
    suffixes = _TABLE.findall(page) or (SUFFIXES if page else ())
    tables = filter(Path.is_file, map(out.with_suffix, suffixes))
    users = [table for table in tables if "heat_map" in added_columns(table)]
    return bool(users) and out not in users


def _overlaid(photo: Any, heat: Array) -> Any:
    """Colour heat from yellow at 0 to red at the image's highest, or well past the threshold."""
    from PIL import Image

    shares = (heat / max(1, min(2, heat.max()), heat.max() / 1.5)).astype(np.float32)
    smooth = np.asarray(Image.fromarray(shares).resize(photo.size, Image.Resampling.BICUBIC))
    smooth = smooth.clip(0, 1)[..., None]
    colour = (1 - smooth) * [255, 220, 0] + smooth * [230, 0, 0]
    opacity = 0.6 * np.minimum(1, 1.5 * smooth)
    return Image.fromarray((np.asarray(photo) * (1 - opacity) + colour * opacity).astype(np.uint8))


def _data_url(image: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
