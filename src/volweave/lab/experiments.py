"""The paper's Heston experiments (sections 4 and 5), as tidy tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pandas as pd

from volweave.api.fitting import fit
from volweave.api.surface import Surface
from volweave.lab import heston
from volweave.lab.measures import butterflies, total_variances
from volweave.models.methods import Method
from volweave.models.paper.settings import PaperSettings

COLUMNS: tuple[Method, ...] = ("sabr", "gp", "paper", "ssvi", "spline", "nn", "mtgp")
SEEDED: tuple[Method, ...] = ("paper", "nn")
SOURCE_NOISES, BETAS = (0.0, 0.005, 0.01, 0.015, 0.02), (0.0, 0.25, 0.5, 0.75, 1.0)
CHECK_STRIKES = np.linspace(80, 140, 100)
CHECK_MONEYNESS, CHECK_EXPIRIES = np.linspace(-0.2, 0.3, 51), np.linspace(0.1, 3, 30)
TASK_REGIMES = ("Term Structure Down", "Mixed Regime")  # those of Figure 6


class Run(NamedTuple):
    regime: str
    method: Method
    settings: PaperSettings | None


def _seeded(regime: str, method: Method, seeds: int, **changes: float) -> list[Run]:
    if method not in (*SEEDED, "sabr"):
        return [Run(regime, method, None)]
    settings = PaperSettings(**changes)  # type: ignore[arg-type]
    return [Run(regime, method, replace(settings, seed=seed)) for seed in range(seeds if method in SEEDED else 1)]


def _first_run(regime: str, method: Method) -> Run:
    return _seeded(regime, method, 1)[0]


@cache
def _laboratory(regime: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    return heston.quotes(heston.REGIMES[regime]), heston.truth(heston.REGIMES[regime])


def published() -> pd.DataFrame:
    with files("volweave.lab").joinpath("published.csv").open() as file:
        wide = pd.read_csv(file, comment="#")
    return wide.melt(["measure", "expiry", "regime"], var_name="method", value_name="published")


class Experiments:
    """Every fit that the tables and figures need. Seeded methods are reported as the median of their seeds."""

    def __init__(self, regimes: Sequence[str] = tuple(heston.REGIMES), seeds: int = 5) -> None:
        self.regimes = list(regimes)
        self._main = [*_seeded(regime, method, seeds) for regime in regimes for method in COLUMNS]
        self._sweeps = {
            (name, value, method): _seeded(regimes[0], method, seeds, **{name: value})
            for name, values in (("source_noise", SOURCE_NOISES), ("beta", BETAS))
            for value in values
            for method in ("paper", "gp", "nn")
        }
        self.runs = list(dict.fromkeys([*self._main, *(run for runs in self._sweeps.values() for run in runs)]))
        self._surfaces: dict[Run, Surface] = {}

    def run(self, on_done: Callable[[], None] = lambda: None) -> None:
        for run in self.runs:
            self._surfaces[run] = fit(_laboratory(run.regime)[0], method=run.method, settings=run.settings)
            on_done()

    def _shown(self, regime: str) -> dict[Method, Surface]:
        """Each method's fit with the default seed."""
        return {method: self._surfaces[_first_run(regime, method)] for method in COLUMNS}

    def _misses(self, run: Run) -> pd.DataFrame:
        truth = _laboratory(run.regime)[1]
        vol = self._surfaces[run].vol(strike=truth.strike, expiry=truth.expiry)
        return truth[["expiry", "strike"]].assign(method=run.method, vol=vol, residual=vol - truth.vol)

    def _measures(self, run: Run) -> Iterator[tuple[str, float, float]]:
        surface = self._surfaces[run]
        for years, miss in self._misses(run).groupby("expiry").residual:
            yield "rmse", years, 1e3 * np.sqrt((miss**2).mean())
            yield "mae", years, 1e3 * miss.abs().mean()
            yield "butterfly", years, 100 * butterflies(surface, CHECK_STRIKES, np.array([years])).violation.mean()
        variances = total_variances(surface, CHECK_MONEYNESS, CHECK_EXPIRIES)
        yield "calendar", CHECK_EXPIRIES[-1], 100 * variances.violation.mean()

    def results(self) -> pd.DataFrame:
        """Errors in units of 1e-3 and violation rates in percent, beside the published figures."""
        keys = ["measure", "expiry", "regime", "method"]
        rows = [
            (measure, years, run.regime, run.method, value)
            for run in self._main
            for measure, years, value in self._measures(run)
        ]
        medians = pd.DataFrame(rows, columns=[*keys, "value"]).groupby(keys, sort=False, as_index=False).median()
        return medians.merge(published(), how="left", on=keys)

    def quotes(self) -> pd.DataFrame:
        return _laboratory(self.regimes[0])[0]

    def sabr_parameters(self) -> pd.DataFrame:
        sabr = self._shown(self.regimes[0])["paper"].details["sabr"]
        return pd.DataFrame({name: sabr[name] for name in ("expiry", "alpha", "beta", "rho", "nu")}).melt(
            "expiry", var_name="parameter"
        )

    def slices(self) -> pd.DataFrame:
        truth = _laboratory(self.regimes[0])[1][["expiry", "strike", "vol"]].assign(method="truth", residual=0.0)
        return pd.concat([*(self._misses(_first_run(self.regimes[0], method)) for method in COLUMNS), truth])

    def butterflies(self) -> pd.DataFrame:
        expiries = np.array(heston.TEST_EXPIRIES)
        return pd.concat(
            butterflies(surface, CHECK_STRIKES, expiries).assign(method=method)
            for method, surface in self._shown(self.regimes[0]).items()
        )

    def total_variances(self) -> pd.DataFrame:
        expiries = np.array([0.1, 0.3, 0.6, 0.9, 1.5, 2.2, 3.0])
        return pd.concat(
            total_variances(surface, CHECK_MONEYNESS, expiries).assign(method=method)
            for method, surface in self._shown(self.regimes[0]).items()
        )

    def task_relationships(self) -> pd.DataFrame:
        rows = []
        for regime in self.regimes:
            details = self._shown(regime)["paper"].details
            (source, cross), (_, target) = details["task_covariance"]
            rows.append((regime, "correlation", "source, market", details["task_correlation"][0][1]))
            rows += [
                (regime, "covariance", *item) for item in (("source", source), ("cross", cross), ("market", target))
            ]
            for part, shares in details["variance_shares"].items():
                rows += [
                    (regime, "share of variance", f"{task}, {part.replace('task_specific', 'own')}", share)
                    for task, share in zip(("source", "market"), shares, strict=True)
                ]
        return pd.DataFrame(rows, columns=["regime", "panel", "entry", "value"])

    def sensitivities(self) -> pd.DataFrame:
        """Errors over all three test expiries, in units of 1e-3."""
        rows = []
        for (name, value, method), runs in self._sweeps.items():
            misses = np.array([self._misses(run).residual for run in runs])
            errors = {"RMSE": np.sqrt((misses**2).mean(axis=1)), "MAE": np.abs(misses).mean(axis=1)}
            rows += [(name, value, method, measure, 1e3 * np.median(each)) for measure, each in errors.items()]
        return pd.DataFrame(rows, columns=["setting", "value", "method", "measure", "error"])
