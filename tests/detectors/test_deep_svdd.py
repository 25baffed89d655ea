import numpy as np
import plain_networks
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.ndimage import zoom
from sklearn.datasets import load_digits
from torch import nn

from occbench.detectors import DeepSVDD
from occbench.detectors._networks import deep_svdd_network as network
from occbench.detectors._networks.deep_svdd_network import dictionary, radius_schedule
from occbench.detectors.sharing import SharedWork, sharing

IMAGES, DIGITS = load_digits(return_X_y=True)
ZEROS = IMAGES[DIGITS == 0]


def fitted(rows=ZEROS, **params):
    usual = {"image_shape": (8, 8), "pretraining_epochs": 5, "epochs": 5, "threshold": "mean-std"}
    return DeepSVDD(random_state=0, **usual | params).fit(rows)


def matrices(module):
    return [weights for weights in module.parameters() if weights.ndim > 1]


@pytest.mark.parametrize(("affine", "nu"), [(True, None), (True, 0.25), (False, None)])
def test_the_papers_training_is_that_of_a_plain_model_of_the_authors_code(affine, nu, trainings):
    rows = zoom(IMAGES[:40].reshape(-1, 8, 8), (1, 3.5, 3.5), order=1).reshape(40, -1)
    rates = {"learning_rate": 1e-5, "weight_decay": 1.0}  # Small steps keep rounding from growing.
    objective = {"objective": "soft-boundary", "nu": nu} if nu else {}
    model = fitted(rows[:20], image_shape=(28, 28), affine=affine, epochs=150, **rates, **objective)

    images = torch.tensor(rows / rows[:20].max()).float().view(-1, 1, 28, 28)
    plain, (pretraining, training) = plain_networks.DeepSVDD(affine), trainings
    everything = [*matrices(plain.encoder), *matrices(plain.decoder)]
    for weights, start in zip(everything, pretraining.start, strict=False):
        weights.data = start.clone()
    plain.pretrain([[images[:20]]] * 5, rates["learning_rate"])
    assert_moved_alike(training.start, matrices(plain.encoder), pretraining.start)
    plain.fit([images[:20]], [[images[:20]]] * 150, nu, **rates)
    assert_moved_alike(model.encoder_, matrices(plain.encoder), training.start)

    assert_allclose(model.centre_, plain.centre, atol=1e-4)
    assert_allclose(model.score_samples(rows), plain.score(images), rtol=3e-3)


def assert_moved_alike(ours, theirs, starts):
    for our, their, start in zip(ours, theirs, starts, strict=False):
        moved = their.detach() - start
        assert (torch.as_tensor(our) - start - moved).abs().mean() < 0.01 * moved.abs().mean()


@pytest.mark.parametrize("shape", [(5,), (1, 8, 8), (3, 7, 10), (2, 1, 1)], ids=str)
def test_any_shape_is_encoded_as_by_plain_layers_and_decoded_to_its_own(shape):
    rng, architecture = np.random.default_rng(0), network.Architecture(shape, (8, 4), 6)
    encoder = network.Layers.glorot(architecture.encoder_shapes, rng, "cpu")
    for values in (*encoder.scales, *encoder.shifts):
        values.copy_(torch.tensor(rng.normal(size=len(values))))  # Some scales are negative.
    expected = rows = torch.tensor(rng.random((30, *shape))).float()
    for weights, *affine in zip(encoder.weights, encoder.scales, encoder.shifts, strict=False):
        expected = (
            nn.functional.conv2d(expected, weights, padding=2)
            if shape[1:]
            else expected @ weights.T
        )
        expected = nn.functional.batch_norm(expected, None, None, *affine, training=True, eps=1e-4)
        expected = nn.LeakyReLU(0.01)(expected)
        expected = nn.MaxPool2d(2, ceil_mode=True)(expected) if shape[1:] else expected
    expected = expected.flatten(1) @ encoder.weights[-1].T

    codes, normalisers = network.encode(encoder, rows.movedim(0, -1))
    assert_allclose(codes.T, expected, atol=1e-4)
    weights, fixed = ([a.double().numpy() for a in each] for each in (encoder.weights, normalisers))
    alone = network.codes(weights, fixed, 0.01, rows[:1].double().numpy())
    assert_allclose(alone, expected[:1], atol=1e-4)
    decoder = network.Layers.glorot(architecture.decoder_shapes, rng, "cpu")
    assert network.decode(decoder, codes, architecture).shape == (*shape, 30)


def test_first_weights_have_the_reach_of_glorots_rule():
    shapes = [(80, 8, 5, 5), (32, 196)]
    layers = network.Layers.glorot(shapes, np.random.default_rng(0), "cpu")
    for weights, gain in zip(layers.weights, [2**0.5, 1], strict=True):
        plain = nn.init.xavier_uniform_(torch.empty(weights.shape), gain)
        assert abs(weights.abs().max() / plain.abs().max() - 1) < 0.01


def test_a_dictionary_finds_the_pattern_of_which_the_images_are_made_and_mirrors_it():
    rng = np.random.default_rng(0)
    pattern = rng.choice([-1, 1], (1, 5, 5))
    (found,) = dictionary(rng.normal(size=(200, 1, 1, 1)) * pattern, 1, rng)
    assert_allclose(
        found * np.sign(found[0, -1, -1] * pattern[0, 0, 0]), pattern[:, ::-1, ::-1] / 5
    )


def test_a_shorter_training_keeps_the_schedules_shape():
    assert radius_schedule(150) == {*range(11), *range(11, 150, 5)}
    assert radius_schedule(60) == {0, 1, 2, 3, 4, *range(5, 60, 2)}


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
