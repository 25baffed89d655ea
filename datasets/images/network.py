"""A pretrained network from Hugging Face or a folder: safetensors only, and none of its code."""

import hashlib
import inspect
import json
import os
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.files import DataUnavailableError

_FILES = [
    "config.json",
    "preprocessor_config.json",
    "model*.safetensors",
    "*.safetensors.index.json",
]
PATCH_DEPTH = 0.75  # The last layers are given over to what the whole image shows.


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
        if (folder := Path(name).expanduser()).is_dir():
            name, revision = str(folder.resolve()), None
        else:
            folder = _downloaded(name, revision)
            revision = folder.name
        files = sorted({path for pattern in _FILES for path in folder.glob(pattern)})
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
        options = {"output_hidden_states": True}
        if "interpolate_pos_encoding" in inspect.signature(model.forward).parameters:
            options["interpolate_pos_encoding"] = True
        with torch.inference_mode():
            output = model(pixel_values=pixels, **options)
        last, layers = output.last_hidden_state, output.hidden_states
        patches = layers[round(PATCH_DEPTH * (len(layers) - 1))]
        if last.ndim == 4:  # A convolutional network's maps.
            pooled, patches = last.mean(dim=(2, 3)), patches.permute(0, 2, 3, 1)
        else:  # A transformer's tokens: any for the whole image, and then the patches.
            side = int(patches.shape[1] ** 0.5)
            pooled = last[:, 0] if patches.shape[1] > side**2 else last.mean(dim=1)
            patches = patches[:, -(side**2) :].unflatten(1, (side, side))
        # At unit length, distance is a function of the angle, which is what these networks learn.
        pooled, patches = (torch.nn.functional.normalize(f, dim=-1) for f in (pooled, patches))
        return pooled.cpu().numpy(), patches.cpu().numpy()

    @cached_property
    def _model(self) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model = transformers.AutoModel.from_pretrained(
                self.folder, use_safetensors=True, trust_remote_code=False, local_files_only=True
            )
        except Exception as error:  # The library has many errors for a model that it cannot build.
            problem = str(error).strip().partition("\n")[0]
            raise ValueError(f"{self.name} cannot be loaded: {problem}") from error
        model = getattr(model, "vision_model", model)
        if "pixel_values" not in inspect.signature(model.forward).parameters:
            raise ValueError(f"{self.name} is not a network for images")
        return model.float().eval()

    @cached_property
    def _pixel_scale(self) -> tuple[list[float], list[float]]:
        try:
            settings = json.loads((self.folder / "preprocessor_config.json").read_bytes())
            return settings["image_mean"], settings["image_std"]
        except (OSError, ValueError, KeyError):
            raise ValueError(
                f"{self.name} needs a preprocessor_config.json with image_mean and image_std"
            ) from None


def _downloaded(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    def fetched(is_local: bool) -> Path:
        options: dict[str, Any] = {"allow_patterns": _FILES, "local_files_only": is_local}
        return Path(snapshot_download(name, revision=revision, **options))

    is_offline = bool(os.environ.get("OCCBENCH_OFFLINE"))
    try:
        # A copy that is here is kept to, so that a change on the hub moves no figure.
        with disable_progress_bars():
            if any((folder := fetched(True)).glob("*.safetensors")) or is_offline:
                return folder
    except Exception as error:
        if is_offline:
            raise DataUnavailableError(
                f"OCCBENCH_OFFLINE is set, and {name} is neither a folder nor in the cache"
            ) from error
    try:
        return fetched(False)
    except Exception as error:  # The client has many errors for a name or a network that is wrong.
        raise DataUnavailableError(
            f"{name} is not a folder, and could not be fetched from Hugging Face "
            f"({type(error).__name__})"
        ) from error
