import pytest
import torch
from torch.nn import functional

from occbench.detectors._networks import convolution

SHAPES = pytest.mark.parametrize(
    ("shape", "n_filters"),
    [((1, 28, 28, 16), 8), ((3, 7, 9, 13), 5), ((2, 1, 1, 70), 1), ((2, 4, 3, 2), 3)],
    ids=["whole tiles", "ragged ones", "one pixel", "too few for the compiled loops"],
)


def assert_alike(ours, plain, shape, n_filters):
    """In their outputs, and in the gradient of a random weighting of those."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape).round(), torch.randn(n_filters, shape[0], 5, 5)]
    found = ours(*(given := [each.clone().requires_grad_() for each in inputs]))
    maps, filters = exact = [each.double().requires_grad_() for each in inputs]
    expected = plain(maps.movedim(-1, 0), filters)
    weights = [torch.randn(each.shape) for each in found]
    gradients = (
        torch.autograd.grad(found, given, weights),
        torch.autograd.grad(expected, exact, weights),
    )
    for a, b in zip([*found, *gradients[0]], [*expected, *gradients[1]], strict=True):
        torch.testing.assert_close(a.double(), b, rtol=0, atol=1e-5 * b.abs().max().item())


@SHAPES
def test_doubling_and_convolving_is_upsampling_then_conv2d(shape, n_filters):
    def plain(images, filters):
        doubled = functional.interpolate(images, scale_factor=2)
        return [functional.conv2d(doubled, filters, padding=2).movedim(0, -1)]

    assert_alike(lambda *a: [convolution.doubled_and_convolved(*a)], plain, shape, n_filters)


@SHAPES
def test_convolving_and_pooling_is_conv2d_then_max_pool2d(shape, n_filters):
    def plain(images, filters):
        maps = functional.conv2d(images, filters, padding=2)
        moments = [maps.mean(dim=(0, 2, 3)), maps.var(dim=(0, 2, 3), correction=0)]
        return functional.max_pool2d(maps, 2, ceil_mode=True).movedim(0, -1), torch.stack(moments)

    assert_alike(convolution.convolved_and_pooled, plain, shape, n_filters)
