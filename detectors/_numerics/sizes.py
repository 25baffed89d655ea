"""Layer widths, given as a count or as a share of the input's columns."""

from numbers import Integral, Real


def resolve_width(name: str, width: object, n_features: int) -> int:
    if isinstance(width, Integral) and int(width) >= 1:
        return int(width)
    if isinstance(width, Real) and 0 < float(width) < 1:
        return max(1, round(float(width) * n_features))
    raise ValueError(
        f"{name} must be a positive whole number, or a fraction of the columns between 0 and 1, "
        f"not {width!r}"
    )
