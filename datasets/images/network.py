"""A pretrained network from Hugging Face or a folder: safetensors only, and none of its code."""

import hashlib
import inspect
import json
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.files import DataUnavailableError

_WEIGHTS = ["model*.safetensors", "*.safetensors.index.json"]
_PREPROCESSOR = "preprocessor_config.json"
_PROCESSOR = "processor_config.json"
"""Where transformers 5 saves the same settings for a model that also takes text."""
PATCH_DEPTH = 0.75
"""How far through the network patches are taken. Later layers describe the whole image more."""


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    revision: str | None
    """The commit on the hub. A folder has none."""
    sha256: str
    """Of the configuration and the weights."""
    folder: Path

    @classmethod
    def find(cls, name: str, revision: str | None = None, sha256: str | None = None) -> Self:
        """Download the files if need be, and refuse them unless they have ``sha256``."""
        if not find_spec("transformers"):
            raise ValueError(
                "a pretrained network needs occbench's photos extra: in its clone, "
                "pip install '.[photos]'"
            )
        folder = Path(name).expanduser()
        if folder.is_dir():
            name, revision = str(folder.resolve()), None
        else:
            folder = _downloaded(name, revision)
            revision = folder.name
        patterns = ["config.json", _pixel_settings(folder).name, *_WEIGHTS]
        files = sorted({path for pattern in patterns for path in folder.glob(pattern)})
        if not any(path.suffix == ".safetensors" for path in files):
            raise ValueError(f"{name} has no model.safetensors, and other weights could run code")
        content = hashlib.sha256()
        for path in files:
            with path.open("rb") as file:
                content.update(hashlib.file_digest(file, "sha256").digest())
        if sha256 not in (None, content.hexdigest()):
            raise ValueError(f"{name} is not the network that was recorded: its files have changed")
        return cls(name, revision, content.hexdigest(), folder)

    def features(self, images: NDArray[np.uint8], device: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """For RGB images, channels last, return a vector for each, and a grid of them for each."""
        import torch

        model = self._model.to(device)
        mean, std = (torch.tensor(values, device=device) for values in self._pixel_scale)
        pixels = ((torch.from_numpy(images).to(device) / 255 - mean) / std).permute(0, 3, 1, 2)
        try:
            with torch.inference_mode():
                pooled, patches = pooled_and_patches(model, pixels)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            size, usual = images.shape[1], getattr(model.config, "image_size", None)
            advice = f"; it was trained at size {usual}" if usual not in (None, size) else ""
            raise ValueError(
                f"{self.name} cannot embed images at size {size} ({_first_line(error)}){advice}"
            ) from error
        # At unit length, distance is a function of the angle, which is what these networks learn.
        pooled, patches = (torch.nn.functional.normalize(f, dim=-1) for f in (pooled, patches))
        return pooled.cpu().numpy(), patches.cpu().numpy()

    @cached_property
    def _model(self) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model, loading = transformers.AutoModel.from_pretrained(
                self.folder,
                use_safetensors=True,
                trust_remote_code=False,
                local_files_only=True,
                ignore_mismatched_sizes=True,  # They are refused below, by name.
                output_loading_info=True,
            )
        except Exception as error:  # The library has many errors for a model that it cannot build.
            raise ValueError(f"{self.name} cannot be loaded: {_first_line(error)}") from error
        # transformers gives these random values. The pooler's output is never used here.
        unloaded = [*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])]
        if unloaded := sorted(key for key in unloaded if "pooler" not in key.split(".")):
            raise ValueError(
                f"the weights of {self.name} do not match its config.json: {len(unloaded):,} are "
                f"missing or of another shape, such as {unloaded[0]}"
            )
        model = getattr(model, "vision_model", model)
        if "pixel_values" not in inspect.signature(model.forward).parameters:
            raise ValueError(f"{self.name} is not a network for images")
        return model.float().eval()

    @cached_property
    def _pixel_scale(self) -> tuple[list[float], list[float]]:
        try:
            settings = json.loads(_pixel_settings(self.folder).read_bytes())
            settings = settings.get("image_processor", settings)
            return settings["image_mean"], settings["image_std"]
        except (OSError, ValueError, KeyError, AttributeError):
            raise ValueError(
                f"{self.name} needs a {_PREPROCESSOR} or {_PROCESSOR} with image_mean and image_std"
            ) from None


def _pixel_settings(folder: Path) -> Path:
    return folder / (_PREPROCESSOR if (folder / _PREPROCESSOR).exists() else _PROCESSOR)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _downloaded(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    def snapshot(patterns: list[str], **options: Any) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, **options))

    # A copy in the cache comes first, so that a change on the hub moves no score.
    with suppress(OSError, ValueError):
        folder = snapshot(["config.json", *_WEIGHTS], local_files_only=True)
        if any(folder.glob("*.safetensors")) and _pixel_settings(folder).exists():
            return folder
    if os.environ.get("OCCBENCH_OFFLINE"):
        raise DataUnavailableError(
            f"OCCBENCH_OFFLINE is set, and {name} is neither a folder nor in the cache"
        )
    log_in = "log in with `hf auth login` or set HF_TOKEN"
    try:
        return snapshot(["config.json", _PREPROCESSOR, _PROCESSOR, *_WEIGHTS])
    except GatedRepoError as error:
        raise DataUnavailableError(
            f"{name} is gated: accept its terms on its page at Hugging Face, then {log_in}"
        ) from error
    except RepositoryNotFoundError as error:
        raise DataUnavailableError(
            f"{name} is neither a folder nor a public model on Hugging Face; "
            f"for a private one, {log_in}"
        ) from error
    except Exception as error:  # The client has many errors for a bad name or connection.
        raise DataUnavailableError(
            f"{name} is not a folder, and could not be fetched from Hugging Face "
            f"({type(error).__name__})"
        ) from error


def pooled_and_patches(model: Any, pixels: Any) -> tuple[Any, Any]:
    """Return tensors of shape (images, width) and (images, down, across, width)."""
    output = _forward(model, pixels)
    # Hierarchical transformers, such as Swin, give their layers both as tokens and as maps.
    maps = output.get("reshaped_hidden_states")
    layers = maps or output.hidden_states
    last, patches = output.last_hidden_state, layers[round(PATCH_DEPTH * (len(layers) - 1))]

    if last.ndim == 4:
        pooled = last.mean(dim=(2, 3))
    elif maps or math.prod(_grid(model.config, pixels, last)) == last.shape[1]:
        pooled = last.mean(dim=1)
    else:  # There are more tokens than patches, and the first is the class token.
        pooled = last[:, 0]

    if patches.ndim == 3:  # Class and register tokens precede the patches; YOLOS's own follow.
        grid = _grid(model.config, pixels, patches)
        end = patches.shape[1] - getattr(model.config, "num_detection_tokens", 0)
        patches = patches[:, end - math.prod(grid) : end].unflatten(1, grid)
    elif patches.shape[2] == patches.shape[3]:  # The map is square, so its channels are first.
        patches = patches.permute(0, 2, 3, 1)
    # The layout in memory decides how later sums are rounded, so tokens keep the one they had.
    return pooled, patches.contiguous() if maps else patches


def _forward(model: Any, pixels: Any) -> Any:
    import torch

    options: dict[str, Any] = {"output_hidden_states": True, "return_dict": True}
    if "interpolate_pos_encoding" in inspect.signature(model.forward).parameters:
        options["interpolate_pos_encoding"] = True
    if model.config.model_type == "vit_mae":
        # It sorts the patches by random noise and drops most of them, even when not training.
        model.config.mask_ratio = 0.0
        order = torch.arange(math.prod(_first_grid(model.config, pixels)))
        options["noise"] = order.to(pixels).expand(len(pixels), -1)
    return model(pixel_values=pixels, **options)


def _grid(config: Any, pixels: Any, tokens: Any) -> list[int]:
    """How many of a layer's tokens are patches, down and across."""
    grid = _first_grid(config, pixels)
    has_merged_patches = math.prod(grid) > tokens.shape[1]
    return [math.isqrt(tokens.shape[1])] * 2 if has_merged_patches else grid


def _first_grid(config: Any, pixels: Any) -> list[int]:
    """How many patches the first layer cuts the image into, down and across."""
    return (np.array(pixels.shape[2:]) // (getattr(config, "patch_size", None) or 1)).tolist()
