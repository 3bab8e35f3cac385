"""Option roots into underlyings. An index may have two roots: one settles at the open, the other at the close."""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd

from volweave.numerics.arrays import Floats, Labels
from volweave.quotes.products import INDEX_ROOTS, PM_SUFFIXES
from volweave.quotes.venues import VENUES
from volweave.vendors.cells import Column
from volweave.vendors.symbols import Terms
from volweave.vendors.terms import names_options

SAME_SPOT, SAME_FORWARD = 0.002, 0.03  # relative; two roots' first expiries may be months apart


def ticker(name: str) -> str:
    """Without vendors' marks, as in ^SPX and $SPX.X, or the ".0" that a frame adds to a numeric name."""
    return unicodedata.normalize("NFC", name).upper().lstrip("^$_").removesuffix(".X").removesuffix(".0")


def _tickers(labels: Labels) -> tuple[Labels, Labels]:
    """A code for each row, and the ticker of each code."""
    codes, distinct = pd.factorize(labels)
    return codes, np.array([ticker(name) for name in distinct], object)


def _identify(root: str, name: str, root_outranks_name: bool) -> tuple[str, str, bool]:
    """One contract's root and underlying, and whether it is adjusted."""
    is_adjusted = root[-1:].isdigit() and (root_outranks_name or root[:-1] == name)
    plain = root[:-1] if is_adjusted else root
    is_second_root = plain[:-1] == name and plain.endswith(PM_SUFFIXES)
    if not name or (root_outranks_name and not is_second_root) or plain in INDEX_ROOTS:
        name = plain
    underlying = INDEX_ROOTS[name].underlying if name in INDEX_ROOTS else name
    return plain or (name if name != underlying else ""), underlying, is_adjusted


def read_names(columns: Mapping[str, Column], terms: Terms | None, stated: str, strike: Floats) -> dict[str, Labels]:
    """The fields `root`, `underlying`, `adjusted`, and `is_named` for an underlying that a column gives."""
    size = len(strike)
    nothing = np.zeros(size, int), np.array([""], object)
    named = columns.get("underlying")
    if terms is not None:
        is_named_apart = named is not None and named.position != columns["symbol"].position
        if terms.market is None and (is_named_apart or not terms.root.any()):
            terms = None  # a label in words gives the name only where no other column does
        elif not is_named_apart:
            named = None  # the column holds the symbols
    if terms is not None:
        root_codes, roots = _tickers(terms.root)
    else:
        root_codes, roots = _tickers(columns["root"].labels()) if "root" in columns else nothing
    name_codes, names = _tickers(named.labels()) if named else (nothing[0], np.array([ticker(stated)], object))
    if named and terms is None and names_options(named, strike):
        names = np.array([re.split(r"[^A-Z&]", name)[0] for name in names], object)
    codes, pairs = pd.factorize(root_codes * len(names) + name_codes)  # one number for each pair of root and name
    named_roots = zip(roots[pairs // len(names)], names[pairs % len(names)], strict=True)
    if terms is not None and terms.market == "crypto":
        found = [(root, root, False) for root, _ in named_roots]
    else:
        found = [_identify(root, name, terms is not None and terms.is_us_listed) for root, name in named_roots]
    root, underlying, adjusted = zip(*found, strict=True)
    return {
        "root": np.array(root, object)[codes],
        "underlying": np.array(underlying, object)[codes],
        "adjusted": np.array(adjusted, bool)[codes],
        "is_named": np.full(size, named is not None),
    }


def _first_forward(quotes: pd.DataFrame) -> float:
    """A rough forward of the first expiry: the stated one, or K + C - P near the money."""
    first = quotes[quotes.settlement == quotes.settlement.min()]
    mids = first.price.fillna((first.bid + first.ask) / 2).groupby([first.strike, first.sign]).median()
    gaps = (mids * mids.index.get_level_values("sign")).groupby("strike").sum(min_count=2).dropna()
    nearest = gaps.sort_values(key=abs).head(5)
    return first.forward.median() if first.forward.notna().any() else (nearest + nearest.index).median()


def _share_an_underlying(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Names alone would join two stocks such as SHO and SHOP, so the prices and the expiries must agree too."""
    if not VENUES["us"].is_monthly_expiry(first.settlement.dropna().unique().to_numpy().astype("M8[D]")).all():
        return False
    if (first.spot > 0).any() and (second.spot > 0).any():
        return bool(np.isclose(first.spot.mean(), second.spot.mean(), rtol=SAME_SPOT, atol=0))
    return bool(np.isclose(_first_forward(first), _first_forward(second), rtol=SAME_FORWARD, atol=0))


def join_roots(fields: Mapping[str, Labels]) -> Labels:
    """Each quote's underlying, with ROOTW and ROOTP counted as ROOT where the quotes show that they are."""
    underlying = fields["underlying"]
    names = set(underlying[~fields["is_named"]].tolist())
    for second in (name for name in names if name.endswith(PM_SUFFIXES) and name[:-1] and name[:-1] in names):
        needed = ("settlement", "strike", "sign", "bid", "ask", "price", "forward", "spot")
        rows = (fields["underlying"] == second[:-1], fields["underlying"] == second)
        if _share_an_underlying(*(pd.DataFrame({name: fields[name][which] for name in needed}) for which in rows)):
            underlying = np.where(rows[1], second[:-1], underlying)
    return underlying
