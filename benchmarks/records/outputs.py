"""The text files of a results folder, and how each is told from a user's file of that name."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from occbench.common.writing import check_replaceable, remove, replacing

REPORT, CANDIDATES, TRACEBACKS = "report.html", "candidates.csv", "tracebacks.txt"
# Each must go on matching what every release has written.
_SIGNATURES = {
    "run.json": rb'\A\{\s*"format":\s*\d+,[\s\S]*"cells":\s*\[',
    "runs.csv": rb"\Ascenario,(.*,)?detector,repeat,status,",
    CANDIDATES: rb"\Ascenario,(.*,)?detector,round,repeats,",
    TRACEBACKS: rb"\A== \S+ \{.*\}, repeat \d+",
    "provenance.json": rb'"versions":\s*\{[^}]*"occbench":',
    "table.md": rb"\A# .*\n[\s\S]*\n## .*\s+\| (Scenario|Detector|With) +\|",
    "table.tex": rb"\A% Needs \\usepackage\{booktabs",
    "table.csv": rb"\Ascenario,(.*,)?detector,metric,mean,std,",
    REPORT: rb'<section class="conclusion" aria-label="Conclusion">',
}
_BOARD_SIGNATURES = {
    "leaderboard.md": rb"\n## Elo by .*\s+\| Rank +\| Detector +\| Elo +\|",
    "leaderboard.tex": _SIGNATURES["table.tex"] + rb"[\s\S]*\nDetector & (Rank & )?Elo & ",
    "leaderboard.csv": rb"\Adetector,rank,elo,elo_low,",
    "leaderboard.html": rb'<section class="conclusion" aria-label="Standing">',
}
NAMES, BOARD_NAMES = tuple(_SIGNATURES), tuple(_BOARD_SIGNATURES)
_KIND = "a results file"

_REPORT_FIGURE = re.compile(
    r"(published|critical-difference)(-\d+)?|curve-[a-zA-Z0-9_-]+"
    r"|drift|loss|spread|scores|time|rank-time|shortfall"
)
_INCHES, _DPI, _HEAT_MAP_SIDE = (5, 9, 13), 130, 448


def check_outputs(folder: Path, names: Iterable[str] = NAMES, inputs: Iterable[Path] = ()) -> None:
    for name in names:
        check_replaceable(folder / name, _is_ours, _KIND, inputs)


def write_outputs(folder: Path, texts: Mapping[str, str | None]) -> bool:
    """Write all of these, or refuse to write any. None deletes. Return whether any was new."""
    check_outputs(folder, [name for name, text in texts.items() if text is not None])
    has_changed = False
    for name, text in texts.items():
        path = folder / name
        if text is None:
            remove(path, _is_ours)
            continue
        content = text.encode(errors="backslashreplace")
        if not path.exists() or path.read_bytes() != content:
            with replacing(path, _is_ours, _KIND) as partial:
                partial.write_bytes(content)
            has_changed = True
    return has_changed


def _is_ours(path: Path) -> bool:
    return bool(re.search((_SIGNATURES | _BOARD_SIGNATURES)[path.name], path.read_bytes()))


def is_figure(path: Path) -> bool:
    """Recognise an unstamped figure of an earlier release, by its maker, width and resolution."""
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
    """Name an earlier release's unstamped heat maps: one for each alarm, named for its rank."""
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
