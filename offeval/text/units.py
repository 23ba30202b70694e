"""The units that answers commonly use: how each is spelt, what it measures, and its size in a base unit."""

from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: float
    offset: float = 0.0


# A spelling that ends in `+` also takes a plural s.
_TABLE: dict[str, dict[str, float]] = {
    "duration": {
        "ms millisecond+": 0.001,
        "sec+ second+": 1,
        "min+ minute+": 60,
        "h hr+ hour+": 3600,
        "day+": 86_400,
        "week+ wk+": 604_800,
        "fortnight+": 1_209_600,
        "month+": 2_629_800,
        "year+ yr+": 31_557_600,
        "decade+": 315_576_000,
    },
    "length": {
        "mm millimetre+ millimeter+": 0.001,
        "cm centimetre+ centimeter+": 0.01,
        "m metre+ meter+": 1,
        "km kilometre+ kilometer+": 1000,
        "inch inches": 0.0254,
        "ft foot feet": 0.3048,
        "yd yard+": 0.9144,
        "mi mile+": 1609.344,
    },
    "mass": {
        "mcg µg μg microgram+": 1e-6,
        "mg milligram+": 0.001,
        "g gram+": 1,
        "kg kilo+ kilogram+": 1000,
        "tonne+": 1e6,
        "oz ounce+": 28.349523,
        "lb+ pound+": 453.59237,
    },
    "volume": {
        "ml millilitre+ milliliter+": 0.001,
        "l litre+ liter+": 1,
        "tsp teaspoon+": 0.005,
        "tbsp tablespoon+": 0.015,
        "gallon+": 3.785412,
    },
    "data": {"byte+": 1, "kb kilobyte+": 1e3, "mb megabyte+": 1e6, "gb gigabyte+": 1e9, "tb terabyte+": 1e12},
    "data rate": {"kbps": 1e3, "mbps": 1e6, "gbps": 1e9},
    "speed": {"km/h kph": 1, "mph": 1.609344, "m/s": 3.6, "knot+": 1.852},
    "pressure": {"pa": 1, "kpa": 1e3, "mpa": 1e6, "bar": 1e5, "psi": 6894.757, "atm": 101_325},
    "power": {"w watt+": 1, "kw kilowatt+": 1e3, "megawatt+": 1e6},
    "frequency": {"hz hertz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    "voltage": {"v volt+": 1, "kv": 1e3},
    "share": {"% percent": 1},
    "dollars": {"$ usd dollar+": 1, "cent+": 0.01},
    "euros": {"€ eur euro+": 1},
    "sterling": {"£ gbp": 1},
    "yen": {"¥ jpy yen": 1},
    "rupees": {"₹ inr rupee+": 1},
}
CURRENCIES = ("dollars", "euros", "sterling", "yen", "rupees")

UNITS = {
    spelling: Unit(dimension, size)
    for dimension, units in _TABLE.items()
    for spellings, size in units.items()
    for word in spellings.split()
    for spelling in (word.rstrip("+"), word.replace("+", "s"))
}
# Letter case tells bits from bytes.
for _prefix in "KMG":
    UNITS[f"{_prefix}b"] = Unit("data", UNITS[f"{_prefix.lower()}b"].size / 8)
    UNITS[f"{_prefix}Bps"] = Unit("data rate", UNITS[f"{_prefix.lower()}bps"].size * 8)
UNITS["per cent"] = UNITS["%"]
for _scale, _unit in (("celsius", Unit("temperature", 1)), ("fahrenheit", Unit("temperature", 5 / 9, -160 / 9))):
    for _spelling in (f"°{_scale[0]}", f"° {_scale[0]}", f"degrees {_scale[0]}", f"degrees {_scale}", _scale):
        UNITS[_spelling] = _unit
