import json

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def tiny_network(tmp_path_factory):
    """A folder with a small, untrained network of the default's kind."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("network")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = Dinov2Config(
            hidden_size=24,
            num_hidden_layers=2,
            num_attention_heads=2,
            patch_size=28,
            image_size=224,
        )
        Dinov2Model(config).save_pretrained(folder)
    scale = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(scale))
    return folder


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Write pictures of a mottled surface. A defect is a red blot in the top right corner."""
    monkeypatch.setenv("OCCBENCH_CACHE", str(tmp_path / "cache"))
    rng = np.random.default_rng(0)

    def write(folder, count, kind="good", side=56, name="{:03}.png"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            coarse = Image.fromarray(rng.integers(90, 150, (14, 14), dtype=np.uint8))
            pixels = np.array(coarse.resize((side, side)).convert("RGB"))
            blot = slice(side // 8, side // 4), slice(3 * side // 4, 7 * side // 8)
            if kind == "mask":
                pixels[:], pixels[blot] = 0, 255
            elif kind == "defect":
                pixels[blot] = 255, 0, 0
            Image.fromarray(pixels).save(tmp_path / folder / name.format(number))
        return tmp_path / folder

    return write
