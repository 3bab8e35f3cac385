"""What the labels of a grid mean: places on a smile such as 90%, 25DP, ATM or RR25, and expiries such as 3M."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from volweave.quotes.dates import DATE_PATTERN, tenor_years


class Structure(IntEnum):
    """What a quoted vol is the vol of."""

    OPTION = 0
    ATM = 1
    RISK_REVERSAL = 2
    STRANGLE = 3  # of either kind
    MARKET_STRANGLE = 4
    SMILE_STRANGLE = 5


class Pillar(NamedTuple):
    structure: Structure
    delta: float = float("nan")  # negative for a put
    field: str = "vol"  # or bid_vol or ask_vol
    atm: str = ""  # its convention, if the label has it


_FILLERS = frozenset({"d", "delta", "δ", "pct", "percent", "vol", "vols", "volatility", "iv", "implied", "mid"})
_FIELDS = {"bid": "bid_vol", "ask": "ask_vol", "offer": "ask_vol"}
_ATM = {"atm": "", "atmvol": "", "atmdns": "dns", "dns": "dns"} | dict.fromkeys(
    ("atmf", "atmfwd", "atmforward"), "forward"
)
_WORDS = {
    (Structure.OPTION, 1): "c call",
    (Structure.OPTION, -1): "p put",
    (Structure.RISK_REVERSAL, 1): "rr riskreversal",
    (Structure.STRANGLE, 1): "bf fly butterfly str strangle",
    (Structure.MARKET_STRANGLE, 1): "ms marketstrangle brokerstrangle marketfly brokerfly marketbf",
    (Structure.SMILE_STRANGLE, 1): "ss smilestrangle smilefly smilebf",
}
_MEANINGS = {
    prefix + word: meaning
    for meaning, words in _WORDS.items()
    for word in words.split()
    for prefix in ("", "d", "delta")
}
_NUMBER = re.compile(r"[-+$€£]?\.?\d[\d.,'\s]*(?:[eE][-+]?\d+)?%?")
OFFSET = re.compile(r"(?:atm ?)?([-+]?) ?(\d+(?:\.\d+)?) ?bps?", re.IGNORECASE)  # from the forward, as in -25bp
_DATE = re.compile(rf"(?:[a-z]{{3}},? )?{DATE_PATTERN}(?:[ T]\d\d:[\d:+-]+)?", re.IGNORECASE)


@lru_cache(maxsize=1024)
def read_pillar(label: str) -> Pillar | None:
    tokens = re.findall(r"[^\W\d_]+|\d*\.?\d+", label.lower())
    numbers = [float(token) for token in tokens if token[-1].isdecimal()]
    field = next((_FIELDS[token] for token in tokens if token in _FIELDS), "vol")
    word = "".join(token for token in tokens if token.isalpha() and token not in _FILLERS and token not in _FIELDS)
    if word in _ATM and not numbers:
        return Pillar(Structure.ATM, field=field, atm=_ATM[word])
    if len(numbers) != 1 or not 0 < numbers[0] < 100:
        return None
    delta = numbers[0] / 100 if numbers[0] >= 1 else numbers[0]
    if word in _MEANINGS:
        structure, sign = _MEANINGS[word]
        return Pillar(structure, sign * delta, field)
    if not word and {"d", "delta", "δ"} & set(tokens):
        return Pillar(Structure.OPTION, -delta if label.strip().startswith("-") else delta, field)
    return None


def is_time(label: object) -> bool:
    return tenor_years(label) is not None or bool(_DATE.fullmatch(str(label).strip()))


def is_number(label: object) -> bool:
    text = str(label).strip()
    return bool(_NUMBER.fullmatch(text) or OFFSET.fullmatch(text)) and not is_time(label)
