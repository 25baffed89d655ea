"""Convolution and pooling of maps whose last axis runs over a batch's rows. This loads torch.

On the processor, autograd calls the loops of `convolution_steps`, which need that layout.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from occbench.detectors._networks import convolution_steps as steps


def convolved(maps: Tensor, filters: Tensor) -> Tensor:
    """Return responses of the same height and width, with zeros beyond the edges."""
    if _is_compiled(maps):
        return _Convolution.apply(maps, filters)
    return functional.conv2d(maps.movedim(-1, 0), filters, padding="same").movedim(0, -1)


def doubled_and_convolved(maps: Tensor, filters: Tensor) -> Tensor:
    """Repeat each pixel 2 × 2, then convolve with 5 × 5 filters, at a third of the cost.

    Such a window covers only 3 × 3 of the original pixels, in one of four ways, by its parity.
    """
    sources = (torch.arange(2)[:, None] + torch.arange(5)) // 2
    covers = functional.one_hot(sources).to(filters)
    folded = torch.einsum("oiyx,ayu,bxv->oabiuv", filters, covers, covers).flatten(0, 2)
    by_parity = convolved(maps, folded).unflatten(0, (-1, 2, 2))
    return by_parity.permute(0, 3, 1, 4, 2, 5).flatten(3, 4).flatten(1, 2)


def convolved_and_pooled(maps: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """Return the largest of each 2 × 2 responses, and the `moments` of all the responses."""
    responses = convolved(maps, filters)
    if _is_compiled(maps):
        return _PoolAndMeasure.apply(responses)
    pooled = functional.max_pool2d(responses.movedim(-1, 0), 2, ceil_mode=True)
    return pooled.movedim(0, -1), moments(responses)


def moments(values: Tensor) -> Tensor:
    """Each channel's mean and variance."""
    variance, mean = torch.var_mean(values.flatten(1), dim=1, correction=0)
    return torch.stack([mean, variance])


def _is_compiled(maps: Tensor) -> bool:
    return maps.is_cpu and maps.dtype == torch.float32 and maps[0, 0].numel() >= steps.TILE_LENGTH


def _array(values: Tensor) -> Any:
    return values.detach().contiguous().numpy()


def _padded(maps: Tensor, filters: Tensor) -> Tensor:
    return functional.pad(maps, (0, 0, *[filters.shape[-1] // 2] * 4))


def _correlated(padded: Tensor, filters: Tensor, like: Tensor) -> Tensor:
    responses = like.new_empty(len(filters), *like.shape[1:])
    steps.correlate(_array(padded), _array(filters), responses.numpy())
    return responses


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, filters: Tensor) -> Tensor:
        padded = _padded(maps, filters)
        context.save_for_backward(padded, filters)
        return _correlated(padded, filters, maps)

    @staticmethod
    def backward(context: Any, by_responses: Tensor) -> tuple[Tensor | None, Tensor]:
        padded, filters = context.saved_tensors
        by_filters = filters.new_empty(filters.shape)
        steps.filter_gradient(_array(padded), _array(by_responses), by_filters.numpy())
        if not context.needs_input_grad[0]:
            return None, by_filters
        mirrored = filters.transpose(0, 1).flip(2, 3)
        return _correlated(_padded(by_responses, filters), mirrored, by_responses), by_filters


class _PoolAndMeasure(torch.autograd.Function):
    """One pass over the network's largest array each way, where autograd would take five."""

    @staticmethod
    def forward(context: Any, maps: Tensor) -> tuple[Tensor, Tensor]:
        n_channels, height, width, n_images = maps.shape
        pooled = maps.new_empty(n_channels, (height + 1) // 2, (width + 1) // 2, n_images)
        measured = maps.new_empty(2, n_channels)
        steps.pool_and_measure(_array(maps), pooled.numpy(), measured.numpy())
        context.save_for_backward(maps, pooled, measured)
        return pooled, measured

    @staticmethod
    def backward(context: Any, by_pooled: Tensor, by_moments: Tensor) -> Tensor:
        maps, pooled, (mean, _) = context.saved_tensors
        by_mean, by_variance = by_moments / maps[0].numel()
        slopes, levels = 2 * by_variance, by_mean - 2 * by_variance * mean
        # Nothing else reads the responses, so their gradient can take their place.
        steps.unpool(*map(_array, (maps, pooled, by_pooled, slopes, levels)))
        return maps.detach()
