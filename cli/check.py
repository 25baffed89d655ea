from typing import Annotated

import typer

from occbench.cli.options import Plugins, load_plugins


def check(
    detector: Annotated[str, typer.Argument(help="A registered name, or a dotted path.")],
    plugins: Plugins = None,
) -> None:
    """Try a detector on easy data, and say what is wrong with it."""
    from occbench.detectors.checks import check_detector

    load_plugins(plugins)
    findings = check_detector(detector)
    for finding in findings:
        typer.echo(f"{'FAIL' if finding.problem else 'ok':4}  {finding.requirement}")
        if finding.problem:
            typer.echo(f"      {finding.problem}")
    if failed := sum(bool(finding.problem) for finding in findings):
        raise ValueError(f"{detector} failed {failed} of {len(findings)} checks")
