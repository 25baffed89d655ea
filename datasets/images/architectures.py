"""Read a vector for the whole image, and a grid of patches, from each kind of vision model."""

import inspect
import math
from typing import Any

import numpy as np

PATCH_DEPTH = 0.75
"""How far through the network patches are taken. Later layers describe the whole image more."""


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
