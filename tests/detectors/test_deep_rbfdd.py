"""Deep RBFDD against a plain PyTorch model, and its guard against collapse."""

import numpy as np
import pytest
import torch
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from torch import nn

from occbench.detectors import DeepRBFDD
from occbench.detectors._networks import deep_rbfdd_network
from occbench.detectors._networks.deep_rbfdd_network import distorted

SHAPES = [(7,), (2, 9, 6)]
DIGITS, LABELS = load_digits(return_X_y=True)
EIGHTS = DIGITS[LABELS == 8]


def noise(n, shape, seed=0):
    return np.random.default_rng(seed).normal(size=(n, np.prod(shape)))


def small_model(shape):
    image_shape = shape if len(shape) > 1 else None
    model = DeepRBFDD(image_shape=image_shape, n_kernels=3, code_size=4, steps=5, random_state=0)
    return model.fit(3 + 2 * noise(100, shape))


def model_codes(model, X):
    return model._network().encode(torch.tensor((X - model.origin_) / model.unit_)).numpy()


class PlainDeepRBFDD(nn.Module):
    """The model of docs/deep-rbfdd.md, for the two `SHAPES`, with a code of four entries."""

    def __init__(self, shape, uniform_draws):
        super().__init__()
        leaky = nn.LeakyReLU(0.1)
        if len(shape) == 1:
            self.encoder = nn.Sequential(nn.Linear(7, 128), leaky, nn.Linear(128, 4))
        else:
            self.encoder = nn.Sequential(
                nn.Unflatten(1, shape),
                *(nn.Conv2d(2, 16, 5, stride=2, padding=2), leaky),
                *(nn.Conv2d(16, 32, 3, stride=2, padding=1), leaky),
                *(nn.Flatten(), nn.Linear(32 * 3 * 2, 4)),
            )
        self.decoder = nn.Sequential(nn.Linear(4, 128), leaky, nn.Linear(128, np.prod(shape)))
        layers = [layer for layer in (*self.encoder, *self.decoder) if hasattr(layer, "weight")]
        for layer, values in zip(layers, uniform_draws, strict=True):
            layer.weight.data = torch.tensor(values * np.sqrt(3 / values[0].size)).float()
            nn.init.zeros_(layer.bias)
        nn.init.zeros_(self.decoder[-1].weight)

    def place_kernels(self, centres, rows):
        self.centres = nn.Parameter(torch.tensor(centres).float())
        gaps, nearest = self.distances(self.codes(rows, rows)).sqrt().min(dim=1)
        reach = torch.stack([gaps[nearest == h].max() for h in range(len(centres))])
        self.log_spreads = nn.Parameter((reach / 2).clamp(min=0.5).log())
        self.log_weights = nn.Parameter(torch.full_like(reach, 3 / len(centres)).log())

    def codes(self, rows, normal_rows):
        normal = self.encoder(normal_rows)
        deviations = (normal.var(dim=0, correction=0) + 1e-6).sqrt()
        return (self.encoder(rows) - normal.mean(dim=0)) / deviations

    def distances(self, codes):
        return (codes[:, None] - self.centres).square().mean(dim=2)

    def residuals(self, rows, codes):
        return (rows - self.decoder(codes)).square().mean(dim=1, keepdim=True)

    def activations(self, codes, residuals):
        return torch.exp(-(self.distances(codes) + residuals) / (2 * self.log_spreads.exp() ** 2))

    def forward(self, codes, residuals):
        sums = self.activations(codes, residuals) @ self.log_weights.exp()
        return 1.7159 * torch.tanh(2 / 3 * sums)

    def loss(self, rows, copies, beta, lam, contrast, whitening, reconstruction):
        codes = self.codes(rows, rows)
        residuals = self.residuals(rows, codes)
        penalty = beta * self.log_spreads.exp() ** 2 + lam * self.log_weights.exp() ** 2
        return (
            (1 - self(codes, residuals.detach())).square().mean() / 2
            + penalty.sum() / (2 * len(rows))
            + contrast * self(self.codes(copies, rows), 0).square().mean() / 2
            + whitening * (codes.T.cov(correction=0) - torch.eye(4)).square().sum() / 4
            + reconstruction * residuals.mean()
        )


@pytest.mark.parametrize("shape", SHAPES)
def test_a_fit_takes_the_steps_of_a_plain_model(shape, draws, monkeypatch):
    # A mirror image stands in for the random distortions, which have their own tests.
    monkeypatch.setattr(deep_rbfdd_network, "distorted", lambda rows, rng: rows.flip(-1))
    X, is_image = noise(1, shape, seed=1) + 2 * noise(100, shape), len(shape) > 1
    terms = {"beta": 2, "lam": 3, "contrast": 0.7, "whitening": 0.4, "reconstruction": 0.6}
    settings = {"image_shape": shape if is_image else None, "n_kernels": 3, "code_size": 4}
    settings |= {"steps": 12, "batch_size": 16, "threshold": "mean-std", "random_state": 0}
    start = DeepRBFDD(learning_rate=1e-30, **settings, **terms).fit(X)
    draws.clear()
    model = DeepRBFDD(**settings, **terms).fit(X)

    def standardised(values):
        unit = np.sqrt(X.var(axis=0).mean()) if is_image else X.std(axis=0)
        return torch.tensor((values - X.mean(axis=0)) / unit).float()

    rows = standardised(X)
    # An image is distorted as it comes, and a table's row once it is standardised.
    mirrored = X.reshape(-1, *shape)[..., ::-1].reshape(X.shape)
    copies = standardised(mirrored) if is_image else rows.flip(-1)
    plain = PlainDeepRBFDD(shape, draws["uniform"])
    plain.place_kernels(start.centres_, rows)
    optimiser = torch.optim.Adam(plain.parameters())
    batches = [each for each in draws["integers"] if each.shape == (16,)]
    for progress, batch in zip((np.arange(12) + 0.5) / 12, batches, strict=True):
        rise, fall = min(10 * progress, 1), np.cos(np.pi / 2 * progress) ** 2
        optimiser.param_groups[0]["lr"] = 0.003 * rise * fall
        optimiser.zero_grad()
        plain.loss(rows[batch], copies[batch], **terms).backward()
        optimiser.step()

    def learned(fit):
        # The encoder's last layer takes in the standardising, so it is compared by its codes.
        kernels = fit.centres_, fit.spreads_, fit.weights_
        return *fit.encoder_[:-2], model_codes(fit, X), *fit.decoder_, *kernels

    codes = plain.codes(rows, rows)
    expected = [*plain.encoder[:-1].parameters(), codes, *plain.decoder.parameters()]
    expected += [plain.centres, plain.log_spreads.exp(), plain.log_weights.exp()]
    for before, ours, theirs in zip(learned(start), learned(model), expected, strict=True):
        assert norm(ours - theirs.numpy(force=True)) < 0.01 * norm(ours - before)
    residuals = plain.residuals(rows, codes)
    assert_allclose(model.score_samples(X), plain(codes, residuals).numpy(force=True), atol=1e-4)
    assert_array_equal(model.nearest_kernel(X), plain.activations(codes, residuals).argmax(dim=1))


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
