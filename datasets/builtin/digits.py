"""The small handwritten digits that ship with scikit-learn, by Alpaydin and Kaynak."""

from occbench.datasets.dataset import Dataset
from occbench.datasets.registry import register_dataset


@register_dataset("digits")
def load() -> Dataset:
    """1,797 digits of 8×8 pixels; classes 0 to 9. Needs no download."""
    from sklearn.datasets import load_digits

    X, labels = load_digits(return_X_y=True)
    return Dataset(X, labels, divisor=16, image_shape=(8, 8))
