"""MNIST, by LeCun, Cortes and Burges, and Fashion-MNIST, by Zalando Research, in IDX files."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from occbench.datasets.dataset import Dataset, RowMetadata
from occbench.datasets.files import DataFile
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
FASHION_MIRRORS = (
    "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
)
FASHION_CHECKSUMS = {
    "t10k-images": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    "train-images": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
}
T_SHIRT, SHIRT, ANKLE_BOOT = 0, 6, 9

SCENARIOS["mnist-0-1"] = BuiltInScenario("mnist", [0], [1])
SCENARIOS["mnist-7-1"] = BuiltInScenario("mnist", [7], [1])
for _normal, _anomalous in permutations(range(10), 2):
    ON_REQUEST[f"mnist-{_normal}-{_anomalous}"] = BuiltInScenario("mnist", [_normal], [_anomalous])
SCENARIOS["fashion-t-b"] = BuiltInScenario("fashion-mnist", [T_SHIRT], [ANKLE_BOOT])
SCENARIOS["fashion-t-s"] = BuiltInScenario("fashion-mnist", [T_SHIRT], [SHIRT])


@register_dataset("mnist")
def load() -> Dataset:
    """70,000 digits of 28×28 pixels; classes 0 to 9. Any pair is a scenario, as in mnist-3-8."""
    return load_idx("mnist", MIRRORS, CHECKSUMS)


@register_dataset("fashion-mnist")
def load_fashion() -> Dataset:
    """70,000 garments of 28×28 pixels; classes 0 to 9."""
    return load_idx("fashion-mnist", FASHION_MIRRORS, FASHION_CHECKSUMS)


def load_idx(folder: str, mirrors: tuple[str, ...], checksums: dict[str, str]) -> Dataset:
    """Join the training and test files, with pixels in [0, 1]."""

    def parts(kind: str, n_dimensions: int) -> Iterator[np.ndarray]:
        header = 4 + 4 * n_dimensions  # A magic number, and the size of each dimension.
        for part in (f"train-{kind}", f"t10k-{kind}"):
            name = f"{part}-idx{n_dimensions}-ubyte.gz"
            urls = tuple(mirror + name for mirror in mirrors)
            content = DataFile(f"{folder}/{name}", checksums[part], urls).read()
            yield np.frombuffer(content, dtype=np.uint8, offset=header)

    images = np.concatenate([*parts("images", 3)])
    training, test = parts("labels", 1)
    return Dataset(
        images.reshape(-1, 28 * 28),
        np.concatenate([training, test]),
        divisor=255,
        image_shape=(28, 28),
        metadata=RowMetadata(is_test=np.repeat([False, True], [len(training), len(test)])),
    )
