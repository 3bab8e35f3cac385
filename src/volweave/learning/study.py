"""What one whole chain teaches: the figures that its fit found, and its vols, for lessons to be drawn from."""

from dataclasses import dataclass

import numpy as np

from volweave.fitting.result import Fit
from volweave.learning.moves import Move
from volweave.market.observations import Observations
from volweave.models.mtgp.posterior import Posterior
from volweave.models.mtgp.sabr_source import SMILE_PARAMETERS, vol_trait
from volweave.models.mtgp.typical import chain_traits
from volweave.numerics.arrays import Floats
from volweave.quotes.timeline import Timeline

FEWEST_QUOTES, MOST_QUOTES = 40, 1000  # out of the money, with a vol
SURE_RATE = 0.01  # the standard error under which a chain's rate is believed
EARNINGS_SPAN = 0.3  # years of expiries, within which a name with earnings must show some
QUARTERLY = (0.2, 0.3)  # years between dividends


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    day: str
    timeline: Timeline
    on_futures: bool
    may_be_stock: bool
    is_american: bool
    quotes: Observations
    traits: Floats  # its rho, and how volatile it is
    sabr: Floats  # [parameter, level or slope]
    figures: dict[str, float]  # those that this chain shows
    move: Move | None  # since the name's snapshot before

    @property
    def vol_trait(self) -> float:
        return vol_trait(np.median(np.log(self.quotes.vol)))


def _clock_figures(fit: Fit, posterior: Posterior, has_earnings: bool) -> dict[str, float]:
    parts, weights, prior = posterior.field.sabr.parts, posterior.clock_weights, posterior.field.shape.events
    figures = {}
    if parts.has_closed_days:
        figures["weekend" if fit.surface.timeline.venue.never_closes else "closed_day"] = weights[0]
    if has_earnings and fit.surface.coverage.expiries[-1] > EARNINGS_SPAN:
        figures["has_earnings"] = float(len(parts.events) > 1)
    if has_earnings and fit.surface.events:
        first = min(parts.events, key=lambda event: event.window)
        vol = fit.surface.events[0].move / np.sqrt(weights[first.row])
        figures["earnings_size"] = weights[first.row] / (vol / prior.typical_vol) ** prior.size_by_vol
    return figures


def _carry_figures(fit: Fit) -> dict[str, float]:
    surface, figures = fit.surface, {}
    years, errors = surface.coverage.expiries[-1:], surface.carry_errors
    rate = float(-surface.curves.log_discount_at(years)[0] / years[0])
    if rate and errors and np.linalg.norm(errors.of_discount[-1]) < SURE_RATE * years[0]:
        figures["rate"] = rate
    dates = [dividend.latest for dividend in surface.dividends]
    if len(dates) > 1 and QUARTERLY[0] < np.median(np.diff(dates)) < QUARTERLY[1]:
        figures["dividend"] = float(np.median([one.amount for one in surface.dividends])) / surface.curves.spot
    return figures


def study(name: str, day: str, fit: Fit, move: Move | None) -> Study | None:
    """None if the chain is too small or too poorly fitted to teach anything."""
    assert fit.market  # as the fit is fresh
    assert fit.posterior  # and by the default method
    chain, quotes, sabr = fit.market.chain, fit.market.observations.with_vol, fit.posterior.field.sabr
    if chain.table.are_prices:
        quotes = quotes.take(chain.table.sign[quotes.rows] * quotes.k >= 0)
    if len(quotes) < FEWEST_QUOTES or fit.diagnostics.is_poor:
        return None
    is_american = bool(chain.table.american.any())
    figures = _clock_figures(fit, fit.posterior, chain.may_be_stock and is_american) | _carry_figures(fit)
    if quotes.half_spread.any():
        figures["noise"] = (
            fit.posterior.field.shape.noise.spread * fit.posterior.hyperparameters.variances["spread"] ** 0.5
        )
    kept = np.sort(np.random.default_rng(0).permutation(len(quotes))[:MOST_QUOTES])
    return Study(
        name, day, chain.timeline, chain.on_futures, chain.may_be_stock, is_american, quotes.take(kept),
        chain_traits(sabr)[1:3], sabr.parameters[:SMILE_PARAMETERS].reshape(3, 3)[:, :2], figures, move,
    )  # fmt: skip
