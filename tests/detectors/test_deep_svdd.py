import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from torch.nn import functional

from occbench.detectors import DeepSVDD
from occbench.detectors._networks import deep_svdd_network as network
from occbench.detectors._networks.deep_svdd_training import soft_boundary_loss
from occbench.detectors.sharing import SharedWork, sharing

IMAGES, DIGITS = load_digits(return_X_y=True)
ZEROS = IMAGES[DIGITS == 0]
SHAPES = [(5,), (1, 8, 8), (3, 7, 10), (2, 1, 1)]


def fitted(rows=ZEROS, **params):
    usual = {"image_shape": (8, 8), "pretraining_epochs": 5, "epochs": 5, "threshold": "mean-std"}
    return DeepSVDD(random_state=0, **usual | params).fit(rows)


def activated(values):
    return functional.leaky_relu(
        functional.batch_norm(values, None, None, training=True, eps=1e-4), 0.1
    )


def plain_encode(encoder, values):
    for weights in encoder[:-1]:
        if weights.ndim == 4:
            values = activated(functional.conv2d(values, weights, padding=2))
            values = functional.max_pool2d(values, 2, ceil_mode=True)
        else:
            values = activated(values @ weights.T)
    return values.flatten(1) @ encoder[-1].T


def plain_decode(decoder, codes, shapes):
    values = (codes @ decoder[0].T).view(-1, *shapes[-1])
    for weights, shape in zip(decoder[1:], shapes[-2::-1], strict=True):
        if weights.ndim == 4:
            doubled = functional.interpolate(activated(values), scale_factor=2)
            values = functional.conv2d(doubled, weights, padding=2)[..., : shape[1], : shape[2]]
        else:
            values = activated(values) @ weights.T
    return values.sigmoid()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_autoencoder_and_its_gradient_are_those_of_plain_layers(shape):
    rng, shapes = np.random.default_rng(0), network.stage_shapes(shape, (8, 4))
    encoder, decoder = (
        [weights.double().requires_grad_() for weights in half]
        for half in network.first_layers(shapes, 6, rng, "cpu")
    )
    rows = torch.tensor(rng.random((9, *shape)))
    ours = network.decode(decoder, network.encode(encoder, rows)[0], shapes)
    plain = plain_decode(decoder, plain_encode(encoder, rows), shapes)
    torch.testing.assert_close(ours, plain)
    errors = ((rebuilt - rows).square().sum() for rebuilt in (ours, plain))
    torch.testing.assert_close(*(torch.autograd.grad(error, encoder + decoder) for error in errors))


@pytest.mark.parametrize("image_shape", [(8, 8), None])
def test_the_score_is_minus_the_squared_distance_under_the_training_rows_moments(image_shape):
    rows = np.random.default_rng(0).normal(np.arange(64), size=(100, 64))
    model = fitted(rows, image_shape=image_shape)
    axis = None if image_shape else 0
    scaled = torch.tensor((rows - rows.min(axis)) / np.ptp(rows, axis))
    encoder = [torch.tensor(weights) for weights in model.encoder_]
    codes = plain_encode(encoder, scaled.view(-1, *model.row_shape_)).numpy()
    expected = -np.square(codes - model.centre_).sum(axis=1)
    assert_allclose(model.score_samples(rows), expected, rtol=1e-3)
    assert_allclose(model.score_samples(rows[:1]), expected[:1], rtol=1e-3)


def test_the_centre_is_the_first_mean_code_kept_away_from_zero():
    model = fitted(learning_rate=1e-9)
    encoder = [torch.tensor(weights) for weights in model.encoder_]
    mean = plain_encode(encoder, torch.tensor(ZEROS / 16).view(-1, 1, 8, 8)).mean(dim=0).numpy()
    assert 0 < np.sum(abs(mean) < 0.1) < len(mean)
    assert_allclose(model.centre_, np.where(abs(mean) < 0.1, 0.1 * np.sign(mean), mean), atol=1e-5)


def test_the_soft_boundary_loss_by_hand():
    distances = torch.tensor([1.0, 2, 3, 4, 9])
    assert soft_boundary_loss(distances, 0.25, has_radius=True) == pytest.approx(4 + 5 / 5 / 0.25)
    assert soft_boundary_loss(distances, 0.25, has_radius=False) == pytest.approx(19 / 5 / 0.25)


def test_only_the_soft_boundary_is_a_native_one_and_it_leaves_nu_outside():
    model = fitted(objective="soft-boundary", nu=0.2, threshold="native")
    assert np.mean(model.predict(ZEROS) == -1) == pytest.approx(0.2, abs=0.01)
    with pytest.raises(ValueError, match="no boundary of its own"):
        fitted(threshold="native")


def test_the_objectives_share_their_pretraining_and_score_as_if_they_had_not():
    with sharing(work := SharedWork()):
        fitted(objective="soft-boundary")
        second = fitted()
    assert work.seconds_saved > 0
    assert np.array_equal(second.score_samples(IMAGES), fitted().score_samples(IMAGES))
    assert not np.allclose(second.centre_, fitted(pretraining_epochs=0).centre_)
