"""Write docs/python.md from the docstrings of `occbench`. ``make reference`` runs this."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import occbench

PAGE = Path(__file__).parents[1] / "docs" / "python.md"
OPENING = """\
# Python reference

Every command is a function of `occbench`, with the command's options as keyword arguments. `list`
is `catalogue`, `data` is `fetch`, and `score --out` is `score_file`. Wherever a list is taken, one
value stands for a list of one. Bad input raises `ValueError`.

The tables leave out arguments that work like the command's options. `help(occbench.fit)`, for
example, explains every one. [The notebook](tour.ipynb) is a short tour, and `make reference` writes
this page from the docstrings."""
NAMES = """compare fit Model load score score_file Monitor scan schema Schema run audit Results
Ranking table report scores verify merge leaderboard Leaderboard register register_metric
load_plugin Detector check catalogue Scenario load_dataset load_scenario fetch""".split()  # noqa: SIM905
# These mean what the option of the same name does, so `--help` already explains them.
AS_IN_THE_COMMAND = set(
    """anomalous beside candidates debug device embed exhaustive explain fresh frozen group ignore
    jobs keep label metric normal out plugins quick reference repeats report scheduler seed split
    state store test threshold time track trials tune""".split()  # noqa: SIM905
)
METHODS = {
    "Model": ["predict", "decision_function", "score_samples", "save"],
    "Monitor": ["score"],
    "Results": ["load", "problems", "scores", "at", "at_threshold"],
    "Leaderboard": ["standings", "table", "results"],
    "Ranking": ["of", "table", "verdicts", "differences"],
}


def page() -> str:
    parts = [OPENING]
    for name in NAMES:
        thing = getattr(occbench, name)
        parts.append(f"## {name}")
        if not inspect.isclass(thing) or thing is occbench.Monitor:
            parts.append(f"```python\n{_call(f'occbench.{name}', thing)}\n```")
        parts += _paragraphs(thing)
        if methods := METHODS.get(name):
            members = ((each, getattr(thing, each)) for each in methods)
            rows = [f"| `{_call(n, m, 1000)}` | {' '.join(_paragraphs(m))} |" for n, m in members]
            parts.append("\n".join(["| Member | Meaning |", "|---|---|", *map(_one_line, rows)]))
    return "\n\n".join(parts) + "\n"


def _call(name: str, function: Any, width: int = 96) -> str:
    if not callable(function):
        return name
    arguments = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return textwrap.fill(f"{name}{inspect.Signature(arguments)}", width, subsequent_indent="    ")


def _paragraphs(thing: Any) -> Iterator[str]:
    """The prose as it is, and each NumPy-style section as a table."""
    text = (inspect.getdoc(thing) or "").replace("``", "`")
    prose, *sections = re.split(r"\n\n(\w+)s\n-+\n", text)
    yield prose
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.findall(r"^(\S[^:\n]*?)(?: :.*)?\n((?: +.*\n?)+)", body, re.MULTILINE)
        rows = [
            f"| `{names.replace(', ', '`, `')}` | {meaning} |"
            for names, meaning in entries
            if not AS_IN_THE_COMMAND.issuperset(names.split(", "))
        ]
        if rows:
            yield "\n".join([f"| {heading} | Meaning |", "|---|---|", *map(_one_line, rows)])


def _one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
