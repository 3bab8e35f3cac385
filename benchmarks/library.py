"""Timings through the Python API."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import lbriv

import volweave as vw
from benchmarks import peers
from benchmarks.timing import Row, Work, megabytes, per_call, side_by_side
from volweave.formulas.black import black
from volweave.gp.kronecker import TwoTaskData
from volweave.lab import heston
from volweave.lab.simulated import listed_chain
from volweave.market.american import Lattices
from volweave.market.american_vols import american_total_vols
from volweave.market.carry.prior import CarryPrior
from volweave.market.market import imply_market
from volweave.models.paper.objective import START, PaperObjective
from volweave.numerics.normal import pdf

MILLION, SCALAR_QUERIES, THIN_CHAINS = 1_000_000, 50_000, 5
SCALINGS = ((30, 60), (30, 600)), ((30, 60), (300, 60)), ((100, 60), (1000, 60)), ((100, 250), (100, 2500))


def vol_table(source: object) -> pd.DataFrame:
    """The two-sided, out-of-the-money vols of a chain, which is what the peers can take."""
    surface = vw.fit(source)
    quotes = surface.quotes[surface.quotes.reason == "fitted"].sort_values(["expiry", "strike"])
    table = quotes[["expiry", "strike", "forward", "discount", "bid_vol", "vol", "ask_vol"]]
    return table.assign(as_of=surface.as_of) if surface.as_of else table


def fit(file: Path) -> Iterator[Row]:
    table = vol_table(file)
    work, ours = f"Fit and prove {len(table):,} quotes", partial(vw.fit, table)
    yield side_by_side(work, ours, "QuantLib SABR by slice", partial(peers.quantlib_sabr, table))
    yield side_by_side(work, ours, "stochastic-rs SVI by slice", partial(peers.rust_svi, table))


def update(file: Path) -> Iterator[Row]:
    """Five minutes later, with vols a fiftieth of a point higher or the spot 0.1% up or down."""
    table = vol_table(file)
    surface, whole = vw.fit(table), partial(vw.fit, table)
    later: dict[str, Any] = {"as_of": surface.as_of and surface.as_of + pd.Timedelta("5min")}
    few = table.sample(12, random_state=0).drop(columns="as_of", errors="ignore")
    few[["bid_vol", "vol", "ask_vol"]] += 2e-4
    few["expiry"] -= 5 / (365 * 24 * 60) * bool(surface.as_of)
    yield side_by_side("Update with 12 quotes", partial(surface.update, few, **later), "our whole fit", whole)
    for move in (0.001, -0.001):
        ours = partial(surface.update, spot=surface.spot * (1 + move), **later)
        yield side_by_side(f"Update with a spot {move:+.1%}", ours, "our whole fit", whole)


def thin(file: Path) -> Iterator[Row]:
    table = vol_table(file)
    listed = table.expiry.unique()
    table = table[table.expiry.isin(listed[np.linspace(len(listed) // 5, len(listed) * 0.8, 6).astype(int)])]
    samples = [table.sample(frac=1, random_state=seed).groupby("expiry").head(5) for seed in range(THIN_CHAINS)]
    row = side_by_side(
        f"Fit and prove {len(samples[0])} quotes",
        lambda: [vw.fit(one) for one in samples],
        "scikit-learn GP",
        lambda: [peers.sklearn_gp(one) for one in samples],
    )
    yield per_call(row, THIN_CHAINS)


def queries(file: Path) -> Iterator[Row]:
    surface, random = vw.fit(file), np.random.default_rng(0)
    expiry = random.uniform(surface.expiries[0], surface.expiries[-1], MILLION)
    strike = surface.spot * np.exp(0.2 * np.sqrt(expiry) * random.standard_normal(MILLION))
    lookup = peers.quantlib_lookup(
        lambda k, t: surface.vol(strike=k, expiry=t), np.linspace(strike.min(), strike.max(), 200), surface.expiries
    )
    points = list(zip(expiry.tolist(), strike.tolist(), strict=True))
    vol = partial(surface.vol, strike=strike, expiry=expiry)
    yield side_by_side("A million vol queries", vol, "QuantLib from Python", lambda: [lookup(t, k) for t, k in points])
    for name in ("vol_std", "price", "greeks", "density", "local_vol"):
        ours = partial(getattr(surface, name), strike=strike, expiry=expiry)
        yield side_by_side(f"A million {name} queries", ours, "our vol", vol)
    yield from _scalar_queries(surface, lookup, points[:SCALAR_QUERIES])


def _scalar_queries(
    surface: vw.Surface, lookup: Callable[[float, float], float], points: list[tuple[float, float]]
) -> Iterator[Row]:
    def one_by_one(name: str, points: list[tuple[Any, float]]) -> Work:
        query = getattr(surface, name)
        return lambda: [query(strike=k, expiry=t) for t, k in points]

    def row(name: str, ours: Work, against: str, theirs: Work) -> Row:
        return per_call(side_by_side(f"One scalar {name}", ours, against, theirs), len(points), "µs")

    vol = one_by_one("vol", points)
    yield row("vol query", vol, "QuantLib from Python", lambda: [lookup(t, k) for t, k in points])
    for name in ("vol_std", "price", "greeks"):
        yield row(f"{name} query", one_by_one(name, points), "our scalar vol", vol)
    if surface.as_of:
        dated = [(str((surface.as_of + pd.Timedelta(days=int(365 * t) + 1)).date()), k) for t, k in points]
        yield row("vol query by date", one_by_one("vol", dated), "our scalar vol", vol)


def inversion(_: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    vol = np.exp(random.uniform(np.log(0.01), np.log(2), MILLION))
    strike = np.exp(vol * random.uniform(0, 8, MILLION))
    price = black(np.log(strike), vol, 1.0)
    ours = partial(vw.implied_vol, price=price, strike=strike, forward=1.0, expiry=1.0)
    work = f"A million implied vols, to {np.abs(ours() / vol - 1).max():.0e}"
    yield side_by_side(work, ours, "lbriv", lambda: lbriv.vectorized_implied_vol_strikes(price, 1.0, strike, 1))


def reading(file: Path) -> Iterator[Row]:
    with file.open(encoding="utf-8", errors="replace") as lines:
        header = next(number for number, line in enumerate(lines) if "strike" in line.lower())
    work, bare = f"Read and clean {len(vw.read_chain(file)):,} quotes", partial(pd.read_csv, file, skiprows=header)
    yield side_by_side(work, partial(vw.read_chain, file), "pandas.read_csv", bare)


def priced_quotes(surface: vw.Surface) -> pd.DataFrame:
    """The quotes that have a vol, with their American prices and all else that an inversion starts from."""
    quotes = surface.quotes[surface.quotes.vol.notna() & (surface.quotes.expiry > 1 / 365)]
    at = {"strike": quotes.strike, "expiry": quotes.expiry, "kind": quotes.kind}
    is_american = (quotes.exercise == "american").any()
    price = (quotes.bid + quotes.ask) / 2 if is_american else surface.price(**at, exercise="american")
    vol = vw.implied_vol(price=price, forward=quotes.forward, discount=quotes.discount, **at)
    total_vol, unit = vol * np.sqrt(quotes.expiry), quotes.forward * quotes.discount
    vega = unit * pdf(total_vol / 2 - quotes.log_moneyness / total_vol) * np.sqrt(quotes.expiry)
    return quotes.assign(price=price, european_vol=vol, vega=vega, share=price / unit).dropna(subset="vega")


def american(file: Path) -> Iterator[Row]:
    """Both sides invert the same mids on known curves. A European chain is priced as American first."""
    quotes = priced_quotes(surface := vw.fit(file))
    curves, years = imply_market(vw.read_chain(file), CarryPrior()).curves, quotes.expiry.to_numpy()
    prices = np.outer((np.nan, 1, np.nan), quotes.share)
    terms = np.exp(quotes.log_moneyness.to_numpy()), np.where(quotes.kind == "call", 1.0, -1.0)
    yield side_by_side(
        f"Remove the premium from {len(quotes):,} American quotes",
        lambda: american_total_vols(Lattices(curves, years), prices, *terms),
        "QuantLib QdFp, fast scheme",
        lambda: peers.quantlib_american_vols(quotes, surface.spot),
    )


def paper(_: Path) -> Iterator[Row]:
    quotes = heston.quotes(heston.REGIMES["Base"])
    source = 0.3 + 0.01 * np.random.default_rng(0).standard_normal((35, 35))
    points = quotes.expiry.to_numpy(), quotes.strike.to_numpy() / 30
    data = TwoTaskData((np.linspace(0.08, 3, 35), np.linspace(70, 160, 35) / 30), source, points, quotes.vol.to_numpy())
    yield side_by_side(
        "The paper's objective and gradient, 1,391 points",
        partial(PaperObjective(data), np.append(START, [0.1, 0.2, -0.1, 0.0])),
        "GPyTorch, exact",
        peers.gpytorch_objective(data),
    )


def scaling(_: Path) -> Iterator[Row]:
    """From a common size, and up to the limits."""
    for size, larger in SCALINGS:
        small, large = (partial(vw.fit, listed_chain(*shape, longest=3650)) for shape in (size, larger))
        work, against = ("{:,} expiries of {:,} strikes".format(*shape) for shape in (larger, size))
        yield side_by_side(work, large, against, small)
        yield Row(work, megabytes(large), against, megabytes(small), "MB")
