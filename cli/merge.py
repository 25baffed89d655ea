from pathlib import Path
from typing import Annotated

import typer


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The runs' folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the results.")],
) -> None:
    """Join runs of other detectors or scenarios that have the same splits."""
    from occbench import benchmarks
    from occbench.cli.output import show_results

    show_results(benchmarks.merge(folders, out), with_report=False)
