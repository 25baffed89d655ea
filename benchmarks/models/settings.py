"""Read a detector's parameters as they are typed on a command line."""

from collections.abc import Sequence
from typing import Any

import yaml

from occbench.benchmarks.planning.plain_yaml import PlainLoader


def parse_settings(settings: Sequence[str], threshold: str | None = None) -> dict[str, Any]:
    """Turn ["nu=1e-3", "kernel=rbf"] into parameters. Values are written as in a suite."""
    params = {}
    for setting in [*settings, *([f"threshold={threshold}"] if threshold else [])]:
        name, _, text = (part.strip() for part in setting.partition("="))
        if not (name and text):
            raise ValueError(f"a parameter is set as NAME=VALUE, not {setting!r}")
        if name in params:
            raise ValueError(f"the parameter {name} is set twice")
        params[name] = _value(name, text)
    return params


def _value(name: str, text: str) -> Any:
    try:
        return None if text == "None" else yaml.load(text, PlainLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"the value of {name}, {text!r}, cannot be read") from error
