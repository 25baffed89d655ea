"""What the compiled inner loops have in common. Importing this file loads numba."""

import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, overload

_SHARED_FILES = "jit.py", "products.py"
_SHARED_CODE = zlib.crc32(b"".join(Path(__file__).with_name(n).read_bytes() for n in _SHARED_FILES))
# These let loops vectorise. The flags that assume away NaN and infinity stay off.
_FAST_MATH = {"contract", "reassoc", "nsz"}
f32 = np.float32


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and keep the machine code on disk, if there is anywhere to keep it."""
    # numba's cache notices edits only to the function's own file. With a checksum of the shared
    # files in the function's name, an edit to one of them also compiles it again.
    function.__qualname__ += f"_{_SHARED_CODE:08x}"
    loop = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # The install and the home folder are both read-only.
        loop.enable_caching()
    return loop


# For a small function of arrays, in which counting their references would take most of the time.
uncounted = numba.njit(forceinline=True, _nrt=False, error_model="numpy")  # type: ignore[call-overload]


def exp(x: Any) -> Any:
    """e^x for x ≤ 0. Compiled loops that call it in float32 vectorise, unlike with C's exp."""
    return math.exp(x)


def expm1(x: Any) -> Any:
    """e^x − 1 for x ≤ 0, likewise."""
    return math.expm1(x)


@overload(exp, jit_options={"fastmath": {"contract"}})
def _exp(x: Any) -> Any:
    def in_float32(x: Any) -> Any:
        power, remainder = _split_exponential(x)
        return power * remainder + power

    return in_float32 if x == numba.float32 else exp


@overload(expm1, jit_options={"fastmath": {"contract"}})
def _expm1(x: Any) -> Any:
    def in_float32(x: Any) -> Any:
        power, remainder = _split_exponential(x)
        return power * remainder + (power - f32(1))

    return in_float32 if x == numba.float32 else expm1


@numba.njit(inline="always")
def _split_exponential(x: Any) -> tuple[Any, Any]:
    """Write x as k·ln 2 + r with |r| ≤ ½ ln 2, and return 2^k and e^r − 1."""
    # Stopping at e^−50 keeps later products clear of denormal numbers, which are slow.
    is_tiny = x < f32(-50)
    x = f32(-50) if is_tiny else x
    k = np.rint(x * f32(1 / math.log(2)))
    r = x - k * f32(0.693359375) - k * f32(math.log(2) - 0.693359375)  # The first product is exact.
    series = f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040))
    series = f32(1 / 2) + r * (f32(1 / 6) + r * (f32(1 / 24) + r * series))
    power: Any = _float_from_bits(np.int32((np.int32(k) + 127) << 23))  # type: ignore[call-arg]
    return f32(0) if is_tiny else power, r + r * r * series


@intrinsic
def _float_from_bits(_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.float32))

    return numba.float32(numba.int32), generate
