"""Deep RBFDD against plain NumPy, and its guard. test_contract.py has what all detectors share."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from occbench.detectors import DeepRBFDD
from occbench.detectors._networks.deep_rbfdd_distortions import distorted
from occbench.detectors._networks.deep_rbfdd_network import Network
from occbench.detectors._networks.deep_rbfdd_training import Loss

SHAPES = [(7,), (2, 9, 6)]
DIGITS, LABELS = load_digits(return_X_y=True)
EIGHTS = DIGITS[LABELS == 8]


def noise(n, shape, seed=0):
    return np.random.default_rng(seed).normal(size=(n, np.prod(shape)))


def small_model(shape):
    image_shape = shape if len(shape) > 1 else None
    model = DeepRBFDD(image_shape=image_shape, n_kernels=3, code_size=4, steps=5, random_state=0)
    return model.fit(3 + 2 * noise(100, shape))


def plain_layers(layers, values):
    for weights, biases in zip(layers[::2], layers[1::2], strict=True):
        if weights.ndim == 4:
            margin = (weights.shape[-1] // 2,) * 2
            padded = np.pad(values, [(0, 0), margin, margin])
            maps = [correlate(padded, w, "valid", "direct")[0, ::2, ::2] for w in weights]
            sums = maps + biases[:, None, None]
        else:
            sums = weights @ values.ravel() + biases
        values = np.maximum(sums, 0.1 * sums)
    return sums


def plain_codes(encoder, rows, shape):
    return np.array([plain_layers(encoder, row.reshape(shape)) for row in rows])


def plain_residuals(decoder, rows, codes):
    return np.mean((rows - [plain_layers(decoder, code) for code in codes]) ** 2, axis=1)


def plain_activations(codes, residuals, centres, spreads):
    distances = np.array([np.mean((codes - m) ** 2, axis=1) + residuals for m in centres])
    return np.exp(-distances.T / (2 * spreads**2))


def plain_output(activations, weights):
    return 1.7159 * np.tanh(2 / 3 * activations @ weights)


def model_codes(model, X):
    return plain_codes(model.encoder_, (X - model.origin_) / model.unit_, model.row_shape_)


@pytest.mark.parametrize("shape", SHAPES)
def test_scores_follow_the_equations(shape):
    model, X = small_model(shape), 3 + 2 * noise(12, shape, seed=1)
    codes = model_codes(model, X)
    residuals = plain_residuals(model.decoder_, (X - model.origin_) / model.unit_, codes)
    activations = plain_activations(codes, residuals, model.centres_, model.spreads_)
    assert_allclose(model.score_samples(X), plain_output(activations, model.weights_), rtol=1e-9)
    assert_array_equal(model.nearest_kernel(X), activations.argmax(axis=1))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_loss_and_its_gradients_follow_the_equations(shape):
    model, rows, copies = small_model(shape), noise(6, shape, seed=1), noise(6, shape, seed=2)
    kernels = model.centres_, model.spreads_, model.weights_
    network = Network.of(model.row_shape_, model.encoder_, model.decoder_, kernels, "cpu")
    start = [tensor.requires_grad_().numpy(force=True) for tensor in network.parameters()]
    loss = Loss(0.2, 0.3, 0.7, 0.4, 0.6)(network, torch.tensor(rows), torch.tensor(copies))
    loss.backward()

    def plain_loss(arrays, head_residuals=None):
        *layers, centres, log_spreads, log_weights = arrays
        spreads, weights = np.exp(log_spreads), np.exp(log_weights)
        codes = plain_codes(layers[:-4], np.vstack([rows, copies]), shape)
        codes = (codes - codes[:6].mean(axis=0)) / np.sqrt(codes[:6].var(axis=0) + 1e-6)
        residuals = plain_residuals(layers[-4:], rows, codes[:6])
        head_residuals = residuals if head_residuals is None else head_residuals
        y = plain_output(
            plain_activations(codes, np.pad(head_residuals, (0, 6)), centres, spreads), weights
        )
        head = np.mean((1 - y[:6]) ** 2) / 2 + (0.2 * sum(spreads**2) + 0.3 * sum(weights**2)) / 12
        correlated = np.sum((np.cov(codes[:6].T, bias=True) - np.eye(4)) ** 2) / 4
        guard = 0.7 * np.mean(y[6:] ** 2) / 2 + 0.4 * correlated + 0.6 * residuals.mean()
        return head + guard, residuals

    expected, residuals = plain_loss(start)
    assert loss.item() == pytest.approx(expected, rel=1e-7)
    for index, tensor in enumerate(network.parameters()):
        direction = np.random.default_rng(index).normal(size=tensor.shape)
        above, below = (
            plain_loss([a + nudge if i == index else a for i, a in enumerate(start)], residuals)[0]
            for nudge in (1e-7 * direction, -1e-7 * direction)
        )
        slope = np.sum(tensor.grad.numpy() * direction)
        assert slope == pytest.approx((above - below) / 2e-7, rel=1e-4, abs=1e-6)


def test_the_guard_prevents_a_collapse_that_happens_without_it():
    def directions_in_use(**guard):
        model = DeepRBFDD(image_shape=(8, 8), steps=300, random_state=0, **guard).fit(EIGHTS)
        variances = np.linalg.eigvalsh(np.cov(model_codes(model, EIGHTS).T))
        return variances.sum() ** 2 / np.sum(variances**2)

    assert directions_in_use(contrast=0, whitening=0, reconstruction=0) < 4
    assert directions_in_use() > 32


def test_training_teaches_it_that_a_turned_image_is_not_normal():
    sevens = DIGITS[LABELS == 7]
    turned = np.rot90(sevens.reshape(-1, 8, 8), axes=(1, 2)).reshape(-1, 64)

    def turned_share_of_output(contrast):
        model = DeepRBFDD(image_shape=(8, 8), steps=80, contrast=contrast, random_state=0)
        return model.fit(sevens).score_samples(turned).mean() / model.score_samples(sevens).mean()

    assert turned_share_of_output(1) < turned_share_of_output(0) / 2


def test_the_fitted_encoder_standardises_its_codes():
    X = 3 + 2 * noise(100, (7,))
    codes = model_codes(DeepRBFDD(threshold="mean-std", random_state=0).fit(X), X)
    assert_allclose(codes.mean(axis=0), 0, atol=1e-4)
    assert_allclose(codes.std(axis=0), 1, atol=1e-3)


@pytest.mark.parametrize("shape", [[8, 8], (1, 1), (1, 20), (3, 5, 12), np.array([3, 33, 32])])
def test_an_image_of_any_shape_scores_the_same_alone(shape):
    X = noise(100, shape).astype(np.float32)
    model = DeepRBFDD(image_shape=shape, steps=3, batch_size=5, random_state=0).fit(X)
    assert model.encoder_[0].ndim == 4
    alone = [model.score_samples(row[None])[0] for row in X[:3]]
    assert_allclose(alone, model.score_samples(X)[:3], rtol=1e-9)


def test_images_rank_alike_at_any_scale():
    def auc(scale):
        model = DeepRBFDD(image_shape=(8, 8), random_state=0, threshold="mean-std")
        return roc_auc_score(LABELS == 8, model.fit(scale * EIGHTS).score_samples(scale * DIGITS))

    assert [auc(1e-9), auc(1e9)] == pytest.approx([auc(1)] * 2, abs=0.002)


def test_columns_of_a_table_may_have_any_units():
    X, units = noise(200, (3,)), np.array([1e-9, 1, 1e9])
    plain, scaled = (DeepRBFDD(threshold="mean-std", random_state=0).fit(R) for R in (X, X * units))
    assert_allclose(scaled.score_samples(X * units), plain.score_samples(X), atol=1e-3)


def test_the_largest_numbers_are_flagged_without_overflow():
    assert small_model((7,)).predict(np.full((1, 7), 1e300)).tolist() == [-1]


def test_explain_names_the_column_that_was_changed():
    X = np.hstack([noise(300, (4,)) * [1, 1000, 1, 0.001], np.full((300, 1), 5)])
    model, odd = DeepRBFDD(random_state=0).fit(X), X[:5] + np.diag([9, 9000, -9, 0.009, 1e4])
    parts = model.explain(odd)
    assert parts.min() >= 0
    assert parts.argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("shape", [(1, 8, 8), (64,)])
def test_every_copy_differs_from_its_row(shape):
    rows = torch.tensor(EIGHTS[:64]).view(-1, *shape)
    changes = (distorted(rows, np.random.default_rng(0)) - rows).flatten(1)
    assert changes.abs().amax(dim=1).min() > 1


@pytest.mark.parametrize("shape", SHAPES)
def test_fitting_leaves_torch_alone_and_keeps_only_arrays(shape):
    before = torch.get_rng_state()
    with torch.no_grad():
        model = small_model(shape)
    assert torch.equal(torch.get_rng_state(), before)
    kept = [*model.encoder_, *model.decoder_, model.centres_, model.spreads_, model.weights_]
    assert {type(array) for array in kept} == {np.ndarray}
    assert_array_equal(model.centres_, small_model(shape).centres_)


def test_torch_is_not_loaded_before_a_fit():
    code = "import sys, occbench.detectors as d; d.create('deep-rbfdd'); print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize(
    "params",
    [
        *({"image_shape": s} for s in [(7, 8), 64, "88", (64,), (-8, -8), (8.0, 8), (1, 1, 8, 8)]),
        {"steps": 0},
        {"batch_size": 1},
        {"code_size": 1.5},
        {"whitening": -1},
        {"device": "cuda:99"},
    ],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        DeepRBFDD(**params).fit(EIGHTS)
