"""Choose which levels of a 16-bit or floating-point image become black and white in 8 bits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Window = tuple[float, float]
"""The level that becomes 0, and the level that would become 256."""
FULL_RANGE: Window = (0, 2**16)
_SENSOR_BITS = (8, 10, 12, 16)
_NARROW = 1 / 4
"""Images that fill less of their sensor's range than this are stretched."""
_SAMPLED_SIDE = 512


class Band(NamedTuple):
    """The levels in one image."""

    low: float
    middle: float
    high: float
    """These three leave out dead, saturated and stuck pixels."""
    peak: float

    @classmethod
    def of(cls, pixels: NDArray[Any]) -> "Band":
        from scipy.ndimage import median_filter

        step = 1 + max(pixels.shape) // _SAMPLED_SIDE
        pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
        smooth = median_filter(pixels[::step, ::step].astype(np.float64), size=3, axes=(0, 1))
        live = smooth[(smooth != 0) & (smooth != 2**16 - 1)]
        low, middle, high = np.quantile(live if live.size else smooth, [0, 0.5, 1])
        return cls(low, middle, high, pixels.max())


def window_for(bands: Sequence[Band], *, are_integers: bool) -> Window:
    """One window serves all the images, so that a dark one stays darker than the others."""
    lows, middles, highs, peaks = np.array(bands, np.float64).T
    # The typical image's band, moved as far as whole images drift. A few odd ones move neither.
    low = np.quantile(middles, 0.1, method="lower") - np.median(middles - lows)
    high = np.quantile(middles, 0.9, method="higher") + np.median(highs - middles)
    span = high - low
    tops = [2**bits for bits in _SENSOR_BITS if np.median(peaks) < 2**bits]
    fits_a_sensor = are_integers and tops and np.median(lows) >= 0
    if fits_a_sensor and (span == 0 or span >= _NARROW * tops[0]):
        return 0, tops[0]
    margin = span / 2 or 1  # It leaves room for defects that are brighter or darker than the band.
    return float(low - margin), float(high + margin)


def to_bytes(pixels: NDArray[Any], window: Window) -> NDArray[np.uint8]:
    low, high = window
    scaled = (pixels.astype(np.float32) - np.float32(low)) * np.float32(256 / (high - low))
    return np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)
