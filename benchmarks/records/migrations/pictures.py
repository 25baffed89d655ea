"""Recognise the pictures that earlier releases wrote with no stamp, so as to replace them."""

import re
from pathlib import Path

_REPORT_FIGURE = re.compile(
    r"(published|critical-difference)(-\d+)?|curve-[a-zA-Z0-9_-]+"
    r"|drift|loss|spread|scores|time|rank-time|shortfall"
)
_INCHES, _DPI, _HEAT_MAP_SIDE = (5, 9, 13), 130, 448


def is_figure(path: Path) -> bool:
    """They were Matplotlib's, of set widths; the PNG at 130 dpi, and the PDF with no date."""
    content = path.read_bytes()
    if not re.search(rb"(/Creator \(|Software\0)Matplotlib", content):
        return False
    if content.startswith(b"%PDF"):
        boxes = (b"/MediaBox [ 0 0 %d " % (72 * inches) for inches in _INCHES)
        return b"/CreationDate" not in content and any(box in content for box in boxes)
    dots_per_metre = round(_DPI / 0.0254).to_bytes(4)
    return b"pHYs" + dots_per_metre in content and _png_size(content)[0] / _DPI in _INCHES


def is_report_figure(path: Path) -> bool:
    return bool(_REPORT_FIGURE.fullmatch(path.stem)) and is_figure(path)


def heat_maps(folder: Path, page: str) -> set[str]:
    """There was one for each alarm that the page counts, named for its rank."""
    count = re.search(r"<h1>(\d+) of \d+ images are alarms", page)
    by_rank: dict[int, str] = {}
    # A copy has a longer name than its original.
    for path in sorted(filter(Path.is_file, folder.glob("*.png")), key=lambda p: len(p.name)):
        rank = re.match(r"(\d{4,})-", path.name)
        if rank and max(_png_size(path.read_bytes())) == _HEAT_MAP_SIDE:
            by_rank.setdefault(int(rank[1]), path.name)
    return {name for rank, name in by_rank.items() if count and 1 <= rank <= int(count[1])}


def _png_size(content: bytes) -> tuple[int, int]:
    return int.from_bytes(content[16:20]), int.from_bytes(content[20:24])
