"""The same jobs, done with other libraries."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import QuantLib as ql
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
lazy import gpytorch
lazy import torch
lazy from stochastic_rs import SviCalibrator

from volweave.gp.kronecker import TwoTaskData
from volweave.numerics.arrays import Floats

DAYS = ql.Actual365Fixed()


def quantlib_sabr(table: pd.DataFrame) -> list[float]:
    """SABR by slice with beta fixed at one, from a start read off each smile."""
    alphas = []
    for years, smile in table.groupby("expiry"):
        ratios, vols = (smile.strike / smile.forward).tolist(), smile.vol.tolist()
        alpha, nu, rho = (
            float(np.interp(1, ratios, vols)),
            min(1 / math.sqrt(years), 10),
            -0.6 if vols[0] > vols[-1] else 0.3,
        )
        alphas.append(ql.SABRInterpolation(ratios, vols, years, 1.0, alpha, 1.0, nu, rho, False, True).alpha())
    return alphas


def rust_svi(table: pd.DataFrame) -> list[tuple[float, ...]]:
    """SVI by slice, from stochastic-rs."""
    return [
        SviCalibrator(np.log(smile.strike / smile.forward).tolist(), (smile.vol**2 * years).tolist()).params()
        for years, smile in table.groupby("expiry")
    ]


def sklearn_gp(table: pd.DataFrame) -> GaussianProcessRegressor:
    inputs = np.column_stack([np.log(table.strike / table.forward) / np.sqrt(table.expiry), np.log(table.expiry)])
    kernel = kernels.ConstantKernel() * kernels.Matern([1.0, 2.0], (0.05, 100), nu=2.5) + kernels.WhiteKernel(
        1e-3, (1e-8, 1)
    )
    with warnings.catch_warnings(action="ignore"):
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(inputs, table.vol)


def quantlib_lookup(
    vol: Callable[[Floats, Floats], Floats], strikes: Floats, expiries: Floats
) -> Callable[[float, float], float]:
    """QuantLib's fastest surface: a bilinear table."""
    today, days = ql.Settings.instance().evaluationDate, np.unique(np.ceil(expiries * 365))
    table = ql.Matrix(vol(strikes[:, None], days / 365).tolist())
    surface = ql.BlackVarianceSurface(
        today, ql.NullCalendar(), [today + int(day) for day in days], strikes.tolist(), table, DAYS
    )
    surface.enableExtrapolation()
    return surface.blackVol


def _americans(quotes: pd.DataFrame, spot: ql.SimpleQuote) -> Iterator[tuple[Any, ql.SimpleQuote, Callable[..., Any]]]:
    """Each row, its vol, and its option on QdFpAmericanEngine's fast scheme, as a function of the days that pass."""
    today = ql.Settings.instance().evaluationDate
    vol, rate, dividend = ql.SimpleQuote(0.2), ql.SimpleQuote(0.0), ql.SimpleQuote(0.0)
    curves = [
        ql.YieldTermStructureHandle(ql.FlatForward(today, ql.QuoteHandle(quote), DAYS)) for quote in (dividend, rate)
    ]
    flat = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), ql.QuoteHandle(vol), DAYS))
    process = ql.BlackScholesMertonProcess(ql.QuoteHandle(spot), *curves, flat)
    engine = ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.fastScheme())

    def option(quote: Any, days_later: int = 0) -> ql.VanillaOption:
        payoff = ql.PlainVanillaPayoff(ql.Option.Call if quote.kind == "call" else ql.Option.Put, quote.strike)
        one = ql.VanillaOption(payoff, ql.AmericanExercise(today, today + round(quote.expiry * 365) - days_later))
        one.setPricingEngine(engine)
        return one

    for quote in quotes.itertuples():
        # The engine refuses some negative rates.
        rate.setValue(max(-math.log(quote.discount) / quote.expiry, 1e-6))
        dividend.setValue(-math.log(quote.forward * quote.discount / spot.value()) / quote.expiry)
        yield quote, vol, partial(option, quote)


def quantlib_american_greeks(quotes: pd.DataFrame, level: float) -> Floats:
    """The price, delta, gamma, vega and theta, from five prices an option."""
    spot, step, rows = ql.SimpleQuote(level), 0.005 * level, []
    for quote, vol, later in _americans(quotes, spot):
        option, prices = later(), []
        for spot_bump, vol_bump in ((step, 0), (-step, 0), (0, 1e-3), (0, 0)):
            spot.setValue(level + spot_bump)
            vol.setValue(quote.vol + vol_bump)
            prices.append(option.NPV())
        up, down, bumped, price = prices
        delta, gamma = (up - down) / (2 * step), (up - 2 * price + down) / step**2
        rows.append((price, delta, gamma, (bumped - price) / 1e-3, 365 * (later(1).NPV() - price)))
    return np.array(rows)


def quantlib_paths(process: ql.GeneralizedBlackScholesProcess, days: int, paths: int) -> list[float]:
    """Euler steps of a day under the process's local vol. Only each path's end is copied out."""
    shocks = ql.GaussianRandomSequenceGenerator(ql.UniformRandomSequenceGenerator(days, ql.UniformRandomGenerator(1)))
    generator = ql.GaussianPathGenerator(process, days / 365, days, shocks, False)
    return [generator.next().value().back() for _ in range(paths)]


def quantlib_american_vols(quotes: pd.DataFrame, spot: float) -> Floats:
    """Secant steps from the European vol, to our own tolerance."""
    vols = []
    for quote, vol, later in _americans(quotes, ql.SimpleQuote(spot)):
        option = later()
        here, before, miss_before = quote.european_vol, math.nan, math.nan
        for _ in range(20):
            vol.setValue(here)
            miss = option.NPV() - quote.price
            step = (
                miss / quote.vega
                if math.isnan(before) or miss == miss_before
                else miss * (here - before) / (miss - miss_before)
            )
            here, before, miss_before = min(max(here - step, here / 2), 2 * here), here, miss
            if abs(step) < 2e-5:
                break
        vols.append(here)
    return np.array(vols)


def gpytorch_objective(data: TwoTaskData) -> Callable[[], object]:
    """The value and gradient of the exact marginal likelihood of the same two-task model, in double precision."""
    torch.set_num_threads(1)
    grid = np.stack(np.meshgrid(*data.axes, indexing="ij"), axis=-1).reshape(-1, 2)
    x = torch.tensor(np.vstack([grid, np.column_stack(data.points)]))
    task = torch.tensor([0] * len(grid) + [1] * len(data.target))[:, None]
    y, likelihood = torch.tensor(np.append(data.source, data.target)), gpytorch.likelihoods.GaussianLikelihood()

    class Model(gpytorch.models.ExactGP):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__((x, task), y, likelihood)
            self.inputs = gpytorch.kernels.MaternKernel(active_dims=[0]) * gpytorch.kernels.MaternKernel(
                active_dims=[1]
            )
            self.tasks = gpytorch.kernels.IndexKernel(num_tasks=2)

        def forward(self, points: object, tasks: object) -> object:
            return gpytorch.distributions.MultivariateNormal(0 * y, self.inputs(points).mul(self.tasks(tasks)))

    model = Model().double().train()
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)

    def value_and_gradient() -> None:
        with gpytorch.settings.fast_computations(False, False, False):
            model.zero_grad()
            objective(model(x, task), y).backward()

    return value_and_gradient
