"""Rebuild, byte for byte, the network that the model here names, and the images that it scored.

The model file holds a hash of the network, so nothing here may change. NumPy's ``RandomState`` is
used because its streams never do.
"""

import json
import struct
import zlib

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

WIDTH, PATCH = 8, 56


def write_network(folder):
    """A ViT of one layer, with the keys of the published checkpoints."""
    layer, square = "encoder.layer.0", (WIDTH, WIDTH)
    linear = ["attention.attention.query", "attention.attention.key", "attention.attention.value"]
    linear += ["attention.output.dense", "intermediate.dense", "output.dense"]
    modules = {f"{layer}.{name}": square for name in linear}
    norms = ["layernorm", f"{layer}.layernorm_before", f"{layer}.layernorm_after"]
    modules |= dict.fromkeys(norms, (WIDTH,))
    modules["embeddings.patch_embeddings.projection"] = (WIDTH, 3, PATCH, PATCH)
    shapes = {f"{name}.weight": shape for name, shape in modules.items()}
    shapes |= {f"{name}.bias": (WIDTH,) for name in modules}
    shapes["embeddings.cls_token"] = (1, 1, WIDTH)
    shapes["embeddings.position_embeddings"] = (1, 1 + (224 // PATCH) ** 2, WIDTH)
    rng = np.random.RandomState(0)
    weights = {key: rng.randint(-8, 9, shape).astype("f4") / 64 for key, shape in shapes.items()}
    config = {"model_type": "vit", "num_hidden_layers": 1, "num_attention_heads": 1}
    config |= {"hidden_size": WIDTH, "intermediate_size": WIDTH, "patch_size": PATCH}
    scale = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    folder.mkdir()
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(scale))


def write_images(folder):
    """The good ones fill a narrow band of 12 bits, which format 2 did not stretch."""
    rng = np.random.RandomState(0)
    for name in ("good", "new"):
        (folder / name).mkdir()
    for number in range(20):
        grey = rng.randint(2000, 2600, (16, 16)).astype(np.uint16)
        Image.fromarray(grey).save(folder / f"good/{number:02}.png")
    for name, top, kind in [("8-bit", 256, "u1"), ("12-bit", 2600, "u2"), ("over", 6000, "u2")]:
        grey = rng.randint(top * 3 // 5, top, (16, 16)).astype(kind)
        Image.fromarray(grey).save(folder / f"new/{name}.png")
    (folder / "new/colour.png").write_bytes(png_in_16_bits(rng.randint(0, 65536, (16, 16, 3))))


def png_in_16_bits(pixels):
    """Pillow cannot write 16-bit colour."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.tobytes() for row in pixels.astype(">u2"))
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
