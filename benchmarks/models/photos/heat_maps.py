"""Show where each alarm's defect is: a picture for each, and one page of the worst."""

import base64
import io
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from occbench.datasets.photos.folders import HEAT_MAPS
from occbench.datasets.photos.reading import Photos
from occbench.detectors._numerics.rows import Array

SIDE = 448
MOST_ON_THE_PAGE = 40
PAGE = "index.html"
_MARK = b'<meta name="generator" content="occbench">'
_OWN_FILE = re.compile(r"\d{4,}-.*\.png")


@dataclass(frozen=True)
class Alarm:
    place: int
    """Among the photographs."""
    anomaly_score: float
    heat: Array
    """For each patch: 0 if it is as odd as a good image's oddest, and 1 if it is at the cut."""


def folder_for(out: Path | None) -> Path:
    """Return where the heat maps of a scored table go, if that would replace only earlier ones."""
    if out is None:
        raise ValueError("heat maps go beside the scores, so --explain needs --out")
    folder = out.with_name(out.stem + HEAT_MAPS)
    if folder.exists():
        page = folder / PAGE
        is_ours = page.is_file() and _MARK in page.read_bytes()
        if not is_ours or any(
            p != page and not _OWN_FILE.fullmatch(p.name) for p in folder.iterdir()
        ):
            raise ValueError(f"the heat maps would replace {folder}; give --out another name")
    return folder


def write(folder: Path, photos: Photos, alarms: Sequence[Alarm], cut: float) -> dict[int, str]:
    """Return the path of each alarm's picture, from the folder that holds ``folder``."""
    import jinja2

    folder.parent.mkdir(parents=True, exist_ok=True)
    names, shown = {}, []
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        (partial := Path(scratch, folder.name)).mkdir()
        for rank, alarm in enumerate(sorted(alarms, key=lambda each: -each.anomaly_score), 1):
            path, photo = photos.paths[alarm.place], photos.open(alarm.place, SIDE).convert("RGB")
            scale = SIDE / max(photo.size)
            photo = photo.resize([max(1, round(side * scale)) for side in photo.size])
            (marked := _overlaid(photo, alarm.heat)).save(
                partial / f"{rank:04}-{path.stem[:80]}.png"
            )
            names[alarm.place] = f"{folder.name}/{rank:04}-{path.stem[:80]}.png"
            if rank <= MOST_ON_THE_PAGE:
                shown.append((path, alarm.anomaly_score, _address(photo), _address(marked)))
        template = Path(__file__).with_name("heat_maps.html").read_text("utf-8")
        page = jinja2.Template(template, autoescape=True).render(
            shown=shown, n_alarms=len(alarms), n_images=len(photos), cut=cut
        )
        (partial / PAGE).write_text(page, "utf-8", errors="replace")
        shutil.rmtree(folder, ignore_errors=True)
        partial.replace(folder)
    return names


def _overlaid(photo: Any, heat: Array) -> Any:
    """Yellow where a patch begins to be odd, and red where it is the worst or far past the cut."""
    from PIL import Image

    shares = (heat / max(1, min(2, heat.max()), heat.max() / 1.5)).astype(np.float32)
    smooth = np.asarray(Image.fromarray(shares).resize(photo.size, Image.Resampling.BICUBIC))
    smooth = smooth.clip(0, 1)[..., None]
    colour = (1 - smooth) * [255, 220, 0] + smooth * [230, 0, 0]
    opacity = 0.6 * np.minimum(1, 1.5 * smooth)
    return Image.fromarray((np.asarray(photo) * (1 - opacity) + colour * opacity).astype(np.uint8))


def _address(image: Any) -> str:
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
