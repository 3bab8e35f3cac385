"""The learned part of the prior, evaluated for one chain.

Markets are not sorted into kinds by name. The SABR source that the quotes gave has traits, such as its skew and its
level, and what is typical varies smoothly with them. Each trait is bounded, so an unfamiliar market gets nothing wild.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volweave.models.mtgp.sabr_source import SabrSource, vol_trait
from volweave.models.mtgp.shape_prior import Typical
from volweave.numerics.arrays import Floats, Ints, by_slot
from volweave.numerics.memo import remembered

BUMPS = np.linspace(-1, 1, 9)  # their centres, in tanh(u / SMILE_WIDTH)
SMILE_WIDTH, BUMP_WIDTH = 0.6, 0.27
MIDDLING_TIME, MIDDLING_LOG_XI = 0.22, -0.5
EXPIRY_TRAITS, MODE_TRAITS, CHAIN_TRAITS = 13, 5, 5  # the modes vary with only the first few traits of an expiry
MODES = 8
SIZED_TERMS = ("misfit", "detail", "expiry", "events", "wings", "clock", "timing")


def bumps(u: Floats) -> Floats:
    """[point, bump]."""
    distances = np.subtract.outer(BUMPS / BUMP_WIDTH, np.tanh(u / SMILE_WIDTH) / BUMP_WIDTH)
    return np.exp(-0.5 * distances * distances).T


def chain_traits(sabr: SabrSource) -> Floats:
    """One, rho, how volatile the market is, rho squared, and whether it has events."""
    log_level = sabr.parameters[0] + (np.log(sabr.levels).mean() / 2 if len(sabr.levels) else 0.0)
    rho = np.tanh(sabr.parameters[3])
    return np.array([1.0, rho, vol_trait(log_level), rho**2, bool(sabr.parts.events)])


def expiry_traits(sabr: SabrSource, years: Floats) -> Floats:
    """[expiry, trait]: of its time, rho, vol, total vol, vol of vol, and the share of its variance from events."""
    log_alpha, skew, log_xi = sabr.smile_parameters(years)
    log_time, rho, vol = sabr.log_time(years), np.tanh(skew), chain_traits(sabr)[2]
    time, one = np.tanh((log_time - np.log(MIDDLING_TIME)) / 2), np.ones(len(years))
    events = 1 - np.exp(log_time) / (sabr.clock(years) + sabr.prior.time_floor)
    curl = np.tanh(2 * (log_xi - MIDDLING_LOG_XI))
    width = np.tanh(2 * np.exp(log_alpha + log_time / 2)) - 0.5
    of_modes = one, time, time**2, rho, vol * one
    return np.array([*of_modes, rho**2, rho * time, vol * time, vol * rho, width, width * rho, curl, events]).T


@dataclass(frozen=True, eq=False)
class Departures:
    """Of ln vol from one SABR source."""

    typical: Typical
    embedding: tuple[float, ...]
    sabr: SabrSource

    @cached_property
    def _tables(self) -> Floats:
        """[trait, bump, the mean and then each mode]."""
        tables = np.zeros((EXPIRY_TRAITS, len(BUMPS), 1 + len(self.typical.modes)))
        tables[:, :, 0], tables[:MODE_TRAITS, :, 1:] = self.typical.mean, np.stack(self.typical.modes, axis=-1)
        if self.embedding:
            tables[:, :, 0] += tables[:, :, 1:] @ self.embedding
        return tables

    @remembered
    def _tables_at(self, times: Floats) -> Floats:
        by_time = expiry_traits(self.sabr, times) @ self._tables.reshape(EXPIRY_TRAITS, -1)
        return by_time.reshape(len(times), len(BUMPS), -1)

    def at(self, u: Floats, times: Floats, slot: Ints) -> tuple[Floats, Floats]:
        """The mean, and a column for each mode."""
        values = by_slot(bumps(u), self._tables_at(times), slot)
        return values[:, 0], values[:, 1:]

    @cached_property
    def _traits(self) -> Floats:
        return chain_traits(self.sabr)

    def variance(self, term: str) -> float:
        """The factor on that of a term of the field."""
        return float(np.exp(2 * self._traits @ self.typical.sizes[term]))
