"""A chain's curves: taken from the user where given, and implied from the quotes where not."""

from dataclasses import replace

import numpy as np

from volweave.errors import InputError
from volweave.formulas.black import black
from volweave.market.american import VOL_TOLERANCE, Lattices
from volweave.market.contradictions import check_spot
from volweave.market.curves import Curves, ZeroCurve, carry_forward, curves_through, from_stated_spot, implied_spot
from volweave.market.parity import Pairs, Parity, find_pairs, solve_parity
from volweave.numerics.arrays import Floats, group_median
from volweave.quotes.chain import Chain

STALE_SPOT = 0.003  # how far the forwards may trace back from the stated spot, beyond a plausible carry
UNSURE_RATE = 0.015
EUROPEAN_AGREEMENT = 0.98  # of pairs within their spreads, for early exercise to be immaterial
AMERICAN_PAIRS = 16  # of each expiry, nearest the money
LARGE_DIVIDEND = 0.004  # of the spot
RATE_BUMP = 0.004
NO_RATES = ZeroCurve(np.array([1.0]), np.array([0.0]))


def _stated(chain: Chain, values: Floats) -> tuple[Floats, Floats]:
    """The expiries for which a column is filled, and its value on each."""
    is_stated = (values > 0) & (chain.table.expiry > 0) & np.isfinite(chain.table.expiry)
    expiries, group = np.unique(chain.table.expiry[is_stated], return_inverse=True)
    return expiries, group_median(values[is_stated], group, len(expiries))


def _given_rates(chain: Chain) -> ZeroCurve | None:
    if chain.carry.rates:
        return ZeroCurve(chain.carry.rates.times, chain.carry.rates.rates)
    expiries, discounts = _stated(chain, chain.table.discount)
    return ZeroCurve(expiries, -np.log(discounts) / expiries) if len(expiries) else None


def _spot_is_stale(chain: Chain, traced: float, first_expiry: float) -> bool:
    return chain.spot is None or abs(np.log(traced / chain.spot)) > STALE_SPOT + 0.2 * first_expiry + (
        first_expiry > 0.1
    )


def _curves(chain: Chain, expiries: Floats, forwards: Floats, zero: ZeroCurve) -> Curves:
    for at in np.flatnonzero(~(forwards > 0))[:1]:
        raise InputError(
            f"The forward for {chain.timeline.label(expiries[at])} comes out as {forwards[at]:g}. "
            "Check that calls and puts are not swapped, and that prices, dividends and strikes share a unit. "
            "(IvyDB's strike_price is read in thousandths.)"
        )
    spot = forwards[0] if chain.on_futures else implied_spot(expiries, forwards, chain.carry, zero)
    is_trusted = not _spot_is_stale(chain, spot, expiries[0])
    # A spot taken minutes apart from the quotes looks like a dividend, so a near forward is trusted over it.
    if chain.spot and is_trusted and (expiries[0] >= 10 / 365 or chain.on_futures):
        spot = chain.spot
    curves = curves_through(expiries, forwards, spot, chain.carry, zero, on_futures=chain.on_futures)
    return from_stated_spot(curves, chain.spot, expiries[0]) if chain.spot and is_trusted else curves


def _european_gaps(chain: Chain, pairs: Pairs, forwards: Floats, zero: ZeroCurve) -> Floats:
    """C - P less the premiums, both taken at the vol of the option that is out of the money."""
    quotes, curves = chain.table, _curves(chain, pairs.expiries, forwards, zero)
    years, forward = pairs.expiries[pairs.group], forwards[pairs.group]
    lattices, ratio = Lattices(curves, years), pairs.strike / forward
    unit, sign = forward * curves.discount(years), np.where(ratio > 1, 1.0, -1.0)
    price = quotes.mid[np.where(sign > 0, pairs.call, pairs.put)] / unit
    total_vol, _ = lattices.implied_total_vol(price, ratio, sign, VOL_TOLERANCE * np.sqrt(years))
    total_vol = np.nan_to_num(total_vol, nan=1e-4)
    own, other = (lattices.price(ratio, total_vol, s) - black(np.log(ratio), total_vol, s) for s in (sign, -sign))
    return pairs.gap - unit * sign * (own - other)


def _american_parity(chain: Chain, pairs: Pairs, given: ZeroCurve | None) -> Parity:
    """Alternate between taking out the premiums and solving parity, until the two agree."""
    stride = np.maximum(np.bincount(pairs.group) // (2 * AMERICAN_PAIRS), 1)[pairs.group]
    rank, skipped = np.divmod(pairs.rank, stride)
    pairs = replace(pairs, rank=rank).take((skipped == 0) & (rank < AMERICAN_PAIRS))
    parity = solve_parity(pairs, given or ZeroCurve(np.array([1.0]), np.array([0.03])))
    for _ in range(12):
        forwards, zero = parity.forwards, parity.zero
        gaps, by_rate = _european_gaps(chain, pairs, forwards, zero), None
        if given is None:
            bumped = _european_gaps(chain, pairs, forwards, replace(zero, rates=zero.rates + RATE_BUMP))
            by_rate = (bumped - gaps) / RATE_BUMP
        parity = solve_parity(replace(pairs, gap=gaps), given, zero, by_rate)
        moved = np.abs(parity.forwards / forwards - 1) / np.sqrt(pairs.expiries)
        if moved.max() < 3e-5 and np.abs(parity.zero.rate(pairs.expiries) - zero.rate(pairs.expiries)).max() < 2e-4:
            break
    return parity


def _parity(chain: Chain, given: ZeroCurve | None) -> tuple[Floats, Parity | None]:
    pairs = find_pairs(chain.table, chain.ledger.in_use)
    is_american, parity = chain.table.american.any(), None
    if len(pairs.expiries):
        parity = _american_parity(chain, pairs, given) if is_american else solve_parity(pairs, given)
    if not (chain.exercise_is_known or is_american) and (parity is None or parity.within_spreads < EUROPEAN_AGREEMENT):
        raise InputError(
            f"{chain.table.file[0]} does not say whether its options are European or American, and put-call parity "
            "does not settle it. Pass exercise='european' or exercise='american'."
        )
    return pairs.expiries, parity


def _from_spot(chain: Chain, expiries: Floats, given: ZeroCurve | None, notes: list[str]) -> Floats:
    in_prices = np.isnan(chain.table.vol).all() and np.isnan(chain.table.ask_vol).all()
    if chain.spot is None or (given is None and in_prices and not chain.on_futures):
        needed = "spot= and rate=" if chain.spot is None and given is None else "rate=" if chain.spot else "spot="
        raise InputError(
            f"No strike in {chain.table.file[0]} has both a call and a put price, so the forward cannot be implied. "
            f"Pass {needed} (and dividend_yield= or dividends=, if any), or forward=."
        )
    check_spot(chain, chain.spot)
    if chain.on_futures:
        return np.full(len(expiries), chain.spot)
    has_dividends = chain.carry.dividend_yield is not None or len(chain.carry.dividends)
    notes.append(
        f"Forwards are the spot carried at the rates, with {'the given' if has_dividends else 'no'} dividends."
    )
    return carry_forward(chain.spot, chain.carry, given or NO_RATES, expiries)


def _unstated_dividends(chain: Chain, curves: Curves, expiries: Floats) -> list[str]:
    """Early exercise depends on a dividend's ex-date, which the forwards place only between two expiries."""
    times = np.append(0.0, expiries)
    drops = -np.diff(np.log(curves.forward(times) * curves.discount(times)))
    lumps = drops - np.median(drops / np.diff(times)) * np.diff(times)
    is_lump = (lumps > LARGE_DIVIDEND) & (times[1:] < 1)
    return [
        f"The forward drops {drops[at]:.1%} before {chain.timeline.label(expiries[at])}, as for a cash dividend. "
        "It is spread over that period, which overstates calls' vols. Pass dividends= with its ex-date."
        for at in np.flatnonzero(is_lump)[: int(not len(chain.carry.dividends))]
    ]


def imply_curves(chain: Chain, notes: list[str]) -> Curves:
    """Stated forwards come first, then put-call parity, then the spot with its carry."""
    listed = np.unique(chain.table.expiry[chain.ledger.in_use])
    given, (expiries, forwards) = _given_rates(chain), _stated(chain, chain.table.forward)
    is_settled = given is not None and np.isin(listed, expiries).all() and chain.exercise_is_known
    paired, parity = (listed[:0], None) if is_settled else _parity(chain, given)
    if parity is not None:
        implied = ~np.isin(paired, expiries)
        expiries, forwards = np.append(expiries, paired[implied]), np.append(forwards, parity.forwards[implied])
        expiries, forwards = np.sort(expiries), forwards[np.argsort(expiries)]
        what = " and ".join(name for name, is_so in (("forwards", implied.any()), ("rates", given is None)) if is_so)
        if what:
            notes.append(f"Put-call parity gives the {what}.")
        if not (chain.exercise_is_known or chain.table.american.any()):
            notes.append("Exercise is taken as European: parity holds within the spreads.")
        if parity.rate_std > UNSURE_RATE:
            notes.append(f"The quotes fix the rate only to ±{parity.rate_std:.1%}. Pass rate= if it matters.")
    elif given is None:
        notes.append("No rate is given or can be implied, so it is zero.")
    if not len(expiries):
        expiries, forwards = listed, _from_spot(chain, listed, given, notes)
    if len(others := np.setdiff1d(listed, expiries)):
        notes.append(
            f"Forwards are interpolated for {', '.join(map(chain.timeline.label, others))}, which lack a pair."
        )
    curves = _curves(chain, expiries, forwards, parity.zero if parity else given or NO_RATES)
    if chain.spot and abs(np.log(chain.spot) - curves.log_forward[0]) > 1e-9:
        notes.append(
            f"The spot {chain.spot:g} is stale: the forwards trace back to {np.exp(curves.log_forward[0]):.6g}."
        )
    if chain.table.american.any() and not chain.on_futures:
        notes += _unstated_dividends(chain, curves, expiries)
    if chain.table.american.any() and not (chain.spot or chain.on_futures):
        if expiries[0] > 0.25 and len(expiries) == 1:
            raise InputError(f"{chain.table.file[0]} has American options of one expiry and no spot. Pass spot=.")
        notes.append(f"No spot is given; the forwards trace back to {np.exp(curves.log_forward[0]):.6g}.")
    return curves
