"""Fashion-MNIST's 70,000 pictures of clothing, by Zalando Research."""

from occbench.datasets.builtin.idx import load_idx
from occbench.datasets.dataset import Dataset
from occbench.datasets.registry import SCENARIOS, BuiltInScenario, register_dataset

MIRRORS = (
    "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
)
CHECKSUMS = {
    "t10k-images": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    "train-images": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
}
T_SHIRT, SHIRT, ANKLE_BOOT = 0, 6, 9

SCENARIOS["fashion-t-b"] = BuiltInScenario("fashion-mnist", [T_SHIRT], [ANKLE_BOOT])
SCENARIOS["fashion-t-s"] = BuiltInScenario("fashion-mnist", [T_SHIRT], [SHIRT])


@register_dataset("fashion-mnist")
def load() -> Dataset:
    """70,000 garments of 28×28 pixels; classes 0 to 9."""
    return load_idx("fashion-mnist", MIRRORS, CHECKSUMS)
