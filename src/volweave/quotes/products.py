"""What a well-known name says of its options: where they trade, and when they settle."""

import re
from typing import NamedTuple

import numpy as np

from volweave.quotes.venues import clock_time


class IndexRoot(NamedTuple):
    underlying: str
    settles_at_open: bool


# Cash-settled European roots listed in the US.
INDEX_ROOTS = {
    **{root: IndexRoot(root, True) for root in ("SPX", "NDX", "RUT", "DJX", "VIX", "XDA", "HGX", "OSX", "SOX")},
    **{root: IndexRoot(root, True) for root in ("CBTX", "MBTX")},
    **{root: IndexRoot(root, False) for root in ("XSP", "XEO", "XND", "MRUT", "MXEA", "MXEF", "NANOS")},
    **{root: IndexRoot("SPX", False) for root in ("SPXW", "SPXQ", "SPXPM")},
    **{root: IndexRoot(root[:-1], False) for root in ("NDXP", "RUTW", "RUTQ", "DJXW", "CBTXW", "MBTXW")},
    "VIXW": IndexRoot("VIX", True),
}
PM_SUFFIXES = ("W", "P")  # an index's second root, which settles at the close, is its first with one of these
ALWAYS_AT_OPEN = frozenset({"VIX"})
TRADED_OVERNIGHT = frozenset({"SPX", "XSP", "VIX"})
ONE_FUTURE_PER_EXPIRY = frozenset({"VIX"})
# At CME, the quarterly options under these roots settle at the open, with their future.
CME_INDEX_FUTURES = frozenset({"ES", "MES", "NQ", "MNQ", "RTY", "YM"})


class Product(NamedTuple):
    """European options that trade outside the US."""

    venue_name: str
    settles: np.timedelta64 | None = None  # if not when the venue's index options do


_NAMES = {
    "SX5E OESX ESTX50 STOXX50E EUROSTOXX EUROSTOXX50 SX7E OESB SXXP OXXP": Product("eurex"),
    "DAX ODAX GDAXI DAX30 DAX40": Product("eurex", clock_time(13)),
    "SMI OSMI SSMI": Product("eurex", clock_time(9)),
    "NKY N225 NK225 NIKKEI NIKKEI225 TOPIX": Product("japan"),
    "NIFTY NIFTY50 NSEI BANKNIFTY NIFTYBANK NSEBANK FINNIFTY MIDCPNIFTY SENSEX BANKEX": Product("india"),
    "BTC BTCUSD BTCUSDT BTCUSDC BITCOIN ETH ETHUSD ETHUSDT ETHUSDC": Product("crypto"),
}
_PRODUCTS = {name: product for names, product in _NAMES.items() for name in names.split()}

_CURRENCY = (
    "USD|EUR|JPY|GBP|CHF|AUD|NZD|CAD|SEK|NOK|DKK|PLN|HUF|CZK|RON|TRY|ZAR|ILS|RUB|MXN|BRL|CLP|COP|PEN|ARS|CNH|CNY|HKD"
    "|SGD|INR|KRW|TWD|THB|IDR|MYR|PHP|SAR|AED|XAU|XAG"
)


def is_currency_pair(name: str) -> bool:
    return bool(re.match(rf"(?:{_CURRENCY})\W?(?:{_CURRENCY})\b", name.upper()))


def product_named(name: str) -> Product | None:
    """Punctuation and Bloomberg's suffix do not count, so ".N225" and "SX5E Index" are known."""
    return _PRODUCTS.get(re.sub(r"[\W_]|INDEX$", "", name.upper()))
