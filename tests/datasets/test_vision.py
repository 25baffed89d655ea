"""torchvision's sets, with a stand-in for the library."""

import sys
from types import SimpleNamespace

import pytest
from PIL import Image

from occbench.datasets import load_dataset


@pytest.mark.parametrize(
    ("name", "is_test"), [("DTD", [False] * 5 + [True] * 4), ("EuroSAT", None)]
)
def test_a_set_carries_its_official_test_part(name, is_test, tmp_path, monkeypatch):
    def part(root, download, split="train"):
        return [(Image.new("L", (2, 2)), 0)] * {"train": 3, "val": 2, "test": 4}[split]

    library = SimpleNamespace(datasets=SimpleNamespace(**{name: part}))
    monkeypatch.setitem(sys.modules, "torchvision", library)
    monkeypatch.setenv("OCCBENCH_DATA", str(tmp_path))
    (tmp_path / "torchvision").mkdir()
    found = load_dataset(f"torchvision:{name}").metadata.is_test
    assert (found if found is None else found.tolist()) == is_test
