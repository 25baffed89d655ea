"""Units of measurement. Pint converts them, and one that it does not know must match as text.

Pint reads nearly any word as some unit: mb is its millibarn, and the rd of 3rd its rod. So only the
units below count, with the prefixes that they really take.
"""

import re
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

FRACTION, SECONDS = "fraction", "s"
LONGEST_SYMBOL = 6

_LARGE = "kilo|mega|giga|tera"
_KNOWN = re.compile(
    rf"(pico|nano|micro|milli|centi|hecto|{_LARGE})?(watt(_hour)?|joule|volt|ampere(_hour)?|ohm"
    r"|siemens|pascal|bar|gram|meter|liter|second|hertz|newton(_meter)?|sievert|lux|mole|[a-z]+_power)"
    rf"|({_LARGE}|[kmgt][ie]bi)?(byte|bit|baud|byte_per_second)"
    r"|minute|hour|day|week|metric_ton|pound|ounce|inch|foot|mile|gallon|quart|horsepower|knot"
    r"|pound_force_per_square_inch|standard_atmosphere|torr|millimeter_Hg|degree(_Celsius|_Fahrenheit)?"
    r"|kelvin|radian|revolutions_per_minute|(mile|kilometer)_per_hour|percent|permille|ppm|ppb"
    r"|fraction|thousand|million|billion|dollar|euro|sterling|sound_level"
)
_ADDED = (
    *("fraction = 1", "ppb = 1e-9", "byte_per_second = byte / second = Bps"),
    *("thousand = [multiple]", "million = 1e3 thousand = Mil", "billion = 1e6 thousand = Bil"),
    *("dollar = [dollar] = USD", "euro = [euro] = EUR", "sterling = [sterling] = GBP"),
    *("apparent_power = [apparent_power]", "reactive_power = [reactive_power] = var"),
    *("newton_meter = newton * meter", "sound_level = [sound_level]"),
)
# What a table means by these is not what Pint would.
_MEANINGS = {"$": "USD", "€": "EUR", "£": "GBP", "°": "deg", "‰": "permille", "dB": "sound_level"}
_MEANINGS |= {"k": "thousand", "K": "thousand", "M": "million"}
_MEANINGS |= {each + scale: f"deg{scale}" for scale in "CF" for each in ("", "o", "Deg")}
_ENDINGS = {"VA": "apparent_power", "Nm": "newton_meter", "b": "bit", "Celsius": "celsius"}
_FACTOR = re.compile(r"([/·*]?)([^\d/·*^−-]+)\^?([-−]?\d)?")


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for definition in _ADDED:
        registry.define(definition)
    return registry


def _name(symbol: str) -> str | None:
    """Letter case counts, but for a word such as Volts, and the K of KB."""
    symbol = re.sub(f"({'|'.join(_ENDINGS)})$", lambda end: _ENDINGS[end[0]], symbol, count=1)
    relaxed = re.sub(r"^K(?!i)|[A-Z][a-z]{2,}", lambda part: part[0].lower(), symbol)
    found = (_registry().parse_unit_name(each) for each in (symbol, relaxed))
    names = (prefix + name for each in found for prefix, name, _ in each)
    return next(filter(_KNOWN.fullmatch, names), None)


@cache
def _parsed(spelling: str) -> Any:
    """Pint's unit, or None."""
    spelling = re.sub(r"^1(?=/)", "", spelling.replace(" ", "").strip("[]()"))
    if not spelling or _FACTOR.sub("", spelling):
        return None
    expression = "1"
    for operator, symbol, power in _FACTOR.findall(spelling):
        symbol = _MEANINGS.get(symbol, symbol)
        if not (name := _name(symbol) or _name(symbol.removesuffix("."))):
            return None
        expression += f" {'/' if operator == '/' else '*'} {name} ** {power.replace('−', '-') or 1}"
    return _registry().parse_units(expression)


def _quantity(spelling: str) -> Any:
    """Bytes, degrees and percentages all lack a dimension, but their root units differ."""
    unit = _parsed(spelling)
    return _as_text(spelling) if unit is None else str(_registry().get_root_units(unit)[1])


def _as_text(spelling: str) -> str:
    return "?" + re.sub(r"s?\.?$", "", spelling.replace(" ", "").strip("[]()").lower())


def is_known(spelling: str) -> bool:
    return _parsed(spelling) is not None


@cache
def in_known_case(spelling: str) -> str:
    """Correct the letter case of a short unit, if only one can be meant: kw, but not mw."""
    if is_known(spelling) or len(spelling) > LONGEST_SYMBOL:
        return spelling
    cases = map("".join, product(*({each.lower(), each.upper()} for each in spelling)))
    meanings = {_parsed(each): each for each in sorted(filter(is_known, cases))}
    return meanings.popitem()[1] if len(meanings) == 1 else spelling


def are_same(first: str, second: str) -> bool:
    if first != second and is_known(first) and is_known(second):
        return bool(_parsed(first) == _parsed(second))
    return _as_text(first) == _as_text(second)


def are_convertible(first: str, second: str) -> bool:
    return are_same(first, second) or _quantity(first) == _quantity(second)


def converted(values: NDArray[np.float64], source: str, target: str) -> NDArray[np.float64]:
    if are_same(source, target):
        return values
    zero, one = _registry().convert(np.array([0.0, 1.0]), _parsed(source), _parsed(target))
    if zero:
        return np.asarray(_registry().convert(values, _parsed(source), _parsed(target)))
    times, over = Fraction(f"{one:.15g}").as_integer_ratio()  # Then 90 ms is exactly 0.09 s.
    return values * float(times) / float(over)
