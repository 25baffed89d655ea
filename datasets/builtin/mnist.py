"""MNIST's 70,000 handwritten digits, by LeCun, Cortes and Burges."""

from itertools import permutations

from occbench.datasets.builtin.idx import load_idx
from occbench.datasets.dataset import Dataset
from occbench.datasets.registry import ON_REQUEST, SCENARIOS, BuiltInScenario, register_dataset

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
CHECKSUMS = {
    "t10k-images": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    "train-images": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
}

SCENARIOS["mnist-0-1"] = BuiltInScenario("mnist", [0], [1])
SCENARIOS["mnist-7-1"] = BuiltInScenario("mnist", [7], [1])
for _normal, _anomalous in permutations(range(10), 2):
    ON_REQUEST[f"mnist-{_normal}-{_anomalous}"] = BuiltInScenario("mnist", [_normal], [_anomalous])


@register_dataset("mnist")
def load() -> Dataset:
    """70,000 digits of 28×28 pixels; classes 0 to 9. Any pair is a scenario, as in mnist-3-8."""
    return load_idx("mnist", MIRRORS, CHECKSUMS)
