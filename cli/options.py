"""Options that several commands have. Their callbacks turn text into what the functions take."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _names(listed: str | None) -> list[str] | None:
    return list(dict.fromkeys(filter(None, map(str.strip, (listed or "").split(","))))) or None


def _rule(text: str | None) -> float | str | None:
    try:
        return float(text or "")
    except ValueError:
        return text


def settings(given: list[str] | None) -> dict[str, Any]:
    """Read NAME=VALUE options."""
    from occbench.benchmarks.planning.suite_file import parse_settings

    return parse_settings(given or [])


def load_plugins(paths: list[Path] | None) -> None:
    from occbench.detectors import registry

    with redirect_stdout(sys.stderr):  # Standard output may be a table.
        registry.load_plugins(paths or ())


def listed(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, callback=_names)


def rule(text: str, default: str | bool = False) -> Any:
    return typer.Option(metavar="RULE", help=text, show_default=default, callback=_rule)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def passed(arguments: dict[str, Any], *apart: str) -> dict[str, Any]:
    """A command's arguments, which have its function's names, but for those set ``apart``."""
    return {name: value for name, value in arguments.items() if name not in apart}


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """Let Ctrl-C end the process, for Python does not notice it inside a compiled solver.

    Nothing is cleaned up, but a file is only ever replaced whole.
    """
    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours := is_ours and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


Suite = Annotated[str, typer.Argument(metavar="SUITE", help="A YAML file or a built-in name.")]
ResultsFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the results go.", show_default="results/SUITE"),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="A file that registers detectors or metrics."),
]
Detectors = Annotated[str | None, listed("A,B", "The detectors to run.")]
Repeats = Annotated[int | None, typer.Option(min=1, help="The number of repeats.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Worker processes.", show_default="one per core")
]
Seed = Annotated[int | None, typer.Option(min=0, help="Decides all that is random.")]
Rule = Annotated[
    str | None,
    rule("A false-alarm rate, mean-std or native. Or, by the test labels, test-share or best."),
]
Reference = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Test this detector against each other one.",
        show_default="the suite's",
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
]
Report = Annotated[bool, flag("--report", "Also write report.html.")]
Device = Annotated[str, typer.Option(help="For PyTorch's work: cpu or cuda.")]


Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="One table, several with the same columns, or a folder of tables or photographs. "
        "A dash stands for standard input.",
    ),
]
Test = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Later data to test on. May be repeated."),
]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that says which rows are normal.")
]
Normal = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="The label of normal rows. May be repeated."),
]
Anomalous = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="Likewise for anomalies.", show_default="the rest"),
]
Ignore = Annotated[str | None, listed("COLUMN,...", "Columns to leave out.")]
Keep = Annotated[str | None, listed("COLUMN,...", "Columns to use that would be left out.")]
Time = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that puts the rows in time order.")
]
Group = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that names each row's subject.")
]
Split = Annotated[
    Literal["random", "ordered", "grouped"] | None,
    typer.Option(help="How rows are held out.", show_default="what the rows call for"),
]
Schema = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="What `occbench schema` printed, edited or in part."),
]
Embed = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="For photographs, a pretrained network: a name on Hugging Face, or a folder.",
        show_default="facebook/dinov2-small",
    ),
]
