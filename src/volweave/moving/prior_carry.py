"""What an earlier surface tells new quotes of their forwards, rates and dividends."""

from dataclasses import replace

import numpy as np

from volweave.market.carry.carried import Carried
from volweave.market.carry.dividends import AFTER_DECLARED
from volweave.market.carry.pairs import Pairs
from volweave.market.carry.prior import CarryPrior, Regime
from volweave.market.curves import Curves, rolled, with_dividends
from volweave.moving.carry import aged_errors, expected_spot, has_firm_rates, has_rates, spot_to_roll_from
from volweave.moving.expiries import FEWEST_QUOTES, spans
from volweave.numerics.arrays import Floats
from volweave.quotes.chain import Chain, RateCurve, StatedCarry
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import Dividend, still_to_come


def lent_rates(surface: SurfaceData, elapsed: float, prior: CarryPrior, *, is_firm: bool) -> RateCurve:
    curves = rolled(surface.curves, elapsed, surface.curves.spot)
    times = curves.times[1:]
    stds = np.linalg.norm(aged_errors(surface, elapsed, 0.0, prior).at(times)[1], axis=1) / times
    return curves.zero_rates(stds, is_firm=is_firm)


def shows_carry(chain: Chain, quoted: Floats, carried: Floats, elapsed: float) -> bool:
    """Whether the chain has no need of the earlier forwards."""
    table, stated = chain.table, chain.carry
    if not table.are_prices and chain.spot and stated.rates and stated.dividend_yield is not None:
        return True
    counts = np.bincount(Pairs.of(table, chain.ledger.in_use, quoted).slot, minlength=len(quoted))
    return spans(np.union1d(quoted[counts >= FEWEST_QUOTES], table.expiry[table.forward > 0]), carried, elapsed)


def with_known_carry(chain: Chain, surface: SurfaceData, elapsed: float, prior: CarryPrior) -> Chain:
    """What was stated before still holds, and a rate that was inferred is where today's starts."""
    stated = chain.carry
    is_silent = stated.rates is None or (has_firm_rates(surface) and not stated.rates.is_firm)
    if is_silent and has_rates(surface) and np.isnan(chain.table.discount).all():
        stated = replace(stated, rates=lent_rates(surface, elapsed, prior, is_firm=has_firm_rates(surface)))
    declared = [one for one in still_to_come(surface.dividends, elapsed) if one.declared]
    if declared and not stated.declares_dividends:
        times, amounts = np.array([(one.latest, one.amount) for one in declared]).T
        stated = replace(stated, dividend_times=times, dividends=amounts, declares_dividends=True)
    return replace(chain, carry=stated)


def carried_dividends(surface: SurfaceData, chain: Chain, elapsed: float) -> list[Dividend]:
    """Those that are declared now replace the earlier ones up to then. Declaring none ends them all.

    A yield ends those that were inferred.
    """
    stated, carried = chain.carry, still_to_come(surface.dividends, elapsed)
    carried = [one for one in carried if one.declared or stated.dividend_yield is None]
    if not stated.declares_dividends:
        return carried
    pairs = zip(stated.dividend_times.tolist(), stated.dividends.tolist(), strict=True)
    declared = [Dividend(when, when, amount, 0.0, declared=True) for when, amount in pairs]
    return declared + [one for one in carried if declared and one.latest > declared[-1].latest + AFTER_DECLARED]


def _with_declared(curves: Curves, stated: StatedCarry, dividends: list[Dividend]) -> Curves:
    is_later = curves.dividend_times >= min((one.earliest for one in dividends if not one.declared), default=np.inf)
    ex_dates = np.append(stated.dividend_times, curves.dividend_times[is_later])
    return with_dividends(curves, ex_dates, np.append(stated.dividends, curves.dividends[is_later]))


def _with_yield(curves: Curves, dividend_yield: float, rates: RateCurve | None, dividends: list[Dividend]) -> Curves:
    """It takes the place of the borrow."""
    if rates and rates.is_firm:
        curves = replace(curves, log_discount=-rates.rate(curves.times) * curves.times)
    log_forward = curves.log_forward[0] - curves.log_discount - dividend_yield * curves.times
    smooth = replace(curves, log_forward=log_forward, dividend_times=np.empty(0), dividends=np.empty(0))
    ex_dates, amounts = np.array([one.latest for one in dividends]), np.array([one.amount for one in dividends])
    return with_dividends(smooth, ex_dates, amounts)


def _spot_regimes(std: float, prior: CarryPrior, *, is_stated: bool) -> tuple[Regime, ...]:
    if is_stated:
        return tuple(Regime(one.weight, max(one.std, std)) for one in prior.spot_regimes)
    return tuple(Regime(one.weight, one.std * max(std, prior.least_unseen_spot)) for one in prior.unseen_spot_regimes)


def carried_carry(surface: SurfaceData, chain: Chain, elapsed: float, expiries: Floats, prior: CarryPrior) -> Carried:
    """The same spot at the same time is no news, and leaves the forwards as sure as they were."""
    is_news = bool(chain.spot and (elapsed or abs(chain.spot / surface.curves.spot - 1) > 1e-9))
    spot = spot_to_roll_from(surface.curves, elapsed, chain.spot if is_news else None)
    spot_move = float(np.log(spot / expected_spot(surface.curves, elapsed))) if is_news else None
    before, dividends = rolled(surface.curves, elapsed, spot), carried_dividends(surface, chain, elapsed)
    curves = _with_declared(before, chain.carry, dividends) if chain.carry.declares_dividends else before
    if chain.carry.dividend_yield is not None and not curves.on_futures:
        curves = _with_yield(curves, chain.carry.dividend_yield, chain.carry.rates, dividends)
    errors = aged_errors(surface, elapsed, spot_move, prior)
    regimes = _spot_regimes(errors.wander[0], prior, is_stated=is_news)
    errors = replace(errors, wander=(0.0, *errors.wander[1:]))

    def loadings(years: Floats) -> tuple[Floats, Floats]:
        """The borrow may have held a dividend that is declared now, so its effect is itself in doubt."""
        of_forward, of_discount = errors.at(years)
        unshared = np.sqrt(errors.unshared_variance(years, dividends, curves.forward(years)))
        more = np.column_stack([unshared, curves.log_forward_at(years) - before.log_forward_at(years)])
        return np.hstack([of_forward, more]), np.hstack([of_discount, 0 * more])

    return Carried(curves, expiries, loadings, regimes, has_firm_rates(surface), chain.quoting.is_rate_like)
