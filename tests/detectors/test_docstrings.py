import doctest
import importlib
from pathlib import Path

import pytest

from occbench import detectors

FILES = sorted(Path(detectors.__file__).parent.glob("*.py"))


@pytest.mark.parametrize("name", [file.stem for file in FILES if b">>>" in file.read_bytes()])
def test_examples(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"occbench.detectors.{name}"))
    assert attempted
    assert not failed
