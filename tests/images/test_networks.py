"""Each kind of network gives its own features, or is refused with the reason."""

import json
import shutil
import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from occbench.datasets import DataUnavailableError
from occbench.datasets.images.embedding import Embedding

SCALE = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
VIT = {
    "hidden_size": 24,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "intermediate_size": 8,
    "patch_size": 16,
    "image_size": 64,
}
CONVOLUTIONAL = {"hidden_sizes": [8, 12, 16, 24], "depths": [1] * 4}
HIERARCHICAL = {"embed_dim": 6, "depths": [2] * 4, "num_heads": [1] * 4}


def saved(folder, kind, settings):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **settings)
        model = transformers.AutoModel.from_config(config).eval().requires_grad_(False)
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(SCALE))
    return model


def images(size):
    """Two images as occbench takes them, and as a model does."""
    levels = np.random.default_rng(0).integers(256, size=(2, 3, size, size)) / 255
    return levels, (torch.tensor(levels).float() - 0.5) / 0.25


def assert_features(folder, size, pooled, patches):
    for is_grid, expected in [(False, pooled.numpy()), (True, patches.numpy())]:
        found = Embedding(str(folder), size, patches=is_grid).features(images(size)[0])
        unit = expected / np.linalg.norm(expected, axis=-1, keepdims=True)
        np.testing.assert_allclose(found, unit, atol=1e-3)


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OCCBENCH_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("size", [32, 70])
@pytest.mark.parametrize(
    ("kind", "settings", "first_patch"),
    [
        ("vit", {}, 1),
        ("dinov2", {}, 1),
        ("deit", {}, 2),
        ("ijepa", {}, 0),
        ("dinov2_with_registers", {"num_register_tokens": 4}, 5),
        ("dinov3_vit", {"num_register_tokens": 4}, 5),
        ("yolos", {"image_size": [64, 64], "num_detection_tokens": 20}, 1),
    ],
)
def test_only_a_transformers_patch_tokens_are_patches(tmp_path, kind, settings, first_patch, size):
    model, side = saved(tmp_path, kind, VIT | settings), size // 16
    resizing = {"interpolate_pos_encoding": True} if kind in ("vit", "deit", "ijepa") else {}
    output = model(images(size)[1], output_hidden_states=True, **resizing)
    pooled = output.last_hidden_state[:, 0] if first_patch else output.last_hidden_state.mean(1)
    patches = output.hidden_states[3][:, first_patch : first_patch + side**2]
    assert_features(tmp_path, size, pooled, patches.reshape(2, side, side, 24))


@pytest.mark.parametrize("size", [64, 96])
def test_a_masked_autoencoder_sees_every_patch_in_its_place(tmp_path, size):
    model, side = saved(tmp_path, "vit_mae", VIT), size // 16
    model.config.mask_ratio = 0.0
    output = model(images(size)[1], output_hidden_states=True, interpolate_pos_encoding=True)
    shuffled = output.hidden_states[3][:, 1:]
    patches = torch.stack([shuffled[n, output.ids_restore[n]] for n in range(2)])
    pooled = output.last_hidden_state[:, 0]
    assert_features(tmp_path, size, pooled, patches.reshape(2, side, side, 24))


@pytest.mark.parametrize("size", [32, 100, 256])  # At 256 the map has as many rows as channels.
@pytest.mark.parametrize("kind", ["resnet", "dinov3_convnext"])
def test_a_convolutional_networks_patches_are_its_third_map(tmp_path, kind, size):
    output = saved(tmp_path, kind, CONVOLUTIONAL)(images(size)[1], output_hidden_states=True)
    (third,) = (layer for layer in output.hidden_states if layer.shape[1] == 16)
    assert_features(tmp_path, size, output.pooler_output.flatten(1), third.movedim(1, 3))


@pytest.mark.parametrize(("kind", "size", "side"), [("swin", 250, 8), ("swinv2", 100, 4)])
def test_swins_patches_are_its_merged_tokens(tmp_path, kind, size, side):
    output = saved(tmp_path, kind, HIERARCHICAL)(images(size)[1], output_hidden_states=True)
    patches = output.hidden_states[3].reshape(2, side, side, 48)
    assert_features(tmp_path, size, output.pooler_output, patches)


def test_hieras_patches_are_in_the_images_order(tmp_path):
    output = saved(tmp_path, "hiera", HIERARCHICAL)(images(224)[1], output_hidden_states=True)
    assert output.reshaped_hidden_states[3].shape == (2, 14, 14, 24)
    assert_features(
        tmp_path, 224, output.last_hidden_state.mean(1), output.reshaped_hidden_states[3]
    )


def test_a_size_that_a_network_cannot_take_is_named(tmp_path):
    saved(tmp_path, "swin", HIERARCHICAL)  # Its last map would be smaller than its window.
    with pytest.raises(ValueError, match=r"at size 100 .* trained at size 224"):
        Embedding(str(tmp_path), 100).features(images(100)[0])


@pytest.mark.parametrize(
    "edit",
    [
        lambda weights: {f"backbone.{key}": value for key, value in weights.items()},
        lambda weights: {key: weights[key] for key in weights.keys() - {"layernorm.weight"}},
        lambda weights: weights | {"layernorm.weight": torch.ones(5)},
    ],
    ids=["renamed", "one missing", "another shape"],
)
def test_weights_that_do_not_match_are_refused(tmp_path, edit):
    saved(tmp_path, "vit", VIT)
    save_file(edit(load_file(path := tmp_path / "model.safetensors")), path)
    with pytest.raises(ValueError, match=r"do not match its config\.json: \d+ .* such as \w+"):
        Embedding(str(tmp_path), 64).features(images(64)[0])


def test_a_classifier_needs_no_pooler(tmp_path):
    model = saved(tmp_path, "vit", VIT)
    classifier = transformers.ViTForImageClassification(model.config)
    classifier.vit.load_state_dict(model.state_dict(), strict=False)
    classifier.save_pretrained(tmp_path)
    assert not any("pooler" in key for key in load_file(tmp_path / "model.safetensors"))
    output = model(images(64)[1], output_hidden_states=True)
    patches = output.hidden_states[3][:, 1:].reshape(2, 4, 4, 24)
    assert_features(tmp_path, 64, output.last_hidden_state[:, 0], patches)


def test_features_cached_before_weights_were_checked_are_not_used(tiny_network, tmp_path):
    embedding, (stack, _) = Embedding(str(tiny_network), 56), images(56)
    (folder := tmp_path / "cache/embeddings").mkdir(parents=True)
    old = folder / f"{embedding.pinned().sha256[:24]}-56-0.75.sqlite"
    sqlite3.connect(old).close()
    embedding.features(stack)
    assert (old.stat().st_size, len(list(folder.iterdir()))) == (0, 2)


def test_the_pixels_scale_may_be_in_a_processors_settings(tiny_network, tmp_path):
    stack, copy = images(56)[0], shutil.copytree(tiny_network, tmp_path / "copy")
    original = Embedding(str(tiny_network), 56).pinned()
    (copy / "processor_config.json").write_text(json.dumps({"image_processor": SCALE}))
    assert Embedding(str(copy)).pinned().sha256 == original.sha256  # That file is not read yet.
    (copy / "preprocessor_config.json").unlink()
    pinned = Embedding(str(copy), 56).pinned()
    assert np.array_equal(pinned.features(stack), original.features(stack))
    (copy / "processor_config.json").write_text("{}")
    assert Embedding(str(copy)).pinned().sha256 != pinned.sha256
    with pytest.raises(ValueError, match="image_mean and image_std"):
        Embedding(str(copy), 56).features(stack)


@pytest.mark.parametrize(("code", "cause"), [("GatedRepo", "gated"), ("RepoNotFound", "private")])
def test_a_model_that_needs_an_account_says_to_log_in(tmp_path, monkeypatch, code, cause):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with pytest.raises(DataUnavailableError, match="OCCBENCH_OFFLINE is set"):
            Embedding("maker/model").pinned()
        monkeypatch.delenv("OCCBENCH_OFFLINE")
        with pytest.raises(DataUnavailableError, match=f"{cause}.*hf auth login"):
            Embedding("maker/model").pinned()
        server.shutdown()
