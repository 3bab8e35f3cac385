"""A chain with its curves and its implied vols: all that a method is told of the market."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from volweave.errors import InputError
from volweave.market.carry.carried import Carried
from volweave.market.carry.estimate import Carry
from volweave.market.carry.prior import CarryPrior
from volweave.market.contradictions import check_date, check_stated
from volweave.market.curves import Curves
from volweave.market.forwards import imply_carry
from volweave.market.observations import Observations
from volweave.market.vols import ImpliedVols, imply_vols
from volweave.numerics.arrays import Ints
from volweave.quotes.chain import Chain, Quotes
from volweave.quotes.ledger import STALE, Ledger, Reason


@dataclass(frozen=True, eq=False)
class Market:
    chain: Chain
    carry: Carry
    vols: ImpliedVols  # of the quotes that a fit may use
    ledger: Ledger
    order: Ints  # of the quotes that had a vol to offer, by expiry and strike
    notes: tuple[str, ...]

    @property
    def curves(self) -> Curves:
        return self.carry.curves

    @cached_property
    def all_vols(self) -> ImpliedVols:
        """With those of American twins, which take longer than all the rest."""
        if not self.chain.table.american.any():
            return self.vols
        return imply_vols(self.chain.table, self.chain.ledger, self.curves, with_twins=True)[0]

    def _observed(self, rows: Ints) -> Observations:
        k, bid, mid, ask, half_spread, _ = self.vols.take(rows)
        return Observations(rows, k, self.chain.table.expiry[rows], mid, bid, ask, half_spread)

    @cached_property
    def observations(self) -> Observations:
        """The quotes that are in use."""
        return self._observed(self.order[self.ledger.in_use[self.order]])

    @cached_property
    def quoted(self) -> Observations:
        """The same, with those that were judged stale."""
        return self._observed(self.order[(self.ledger.in_use | self.ledger.has(*STALE))[self.order]])

    def set_aside(self, rows: Ints, reason: Reason) -> Market:
        return replace(self, ledger=self.ledger.record(rows, reason)) if len(rows) else self


def _nothing_usable(quotes: Quotes, ledger: Ledger) -> InputError:
    remedy = "Check the file's columns, units and valuation date."
    if ledger.has(Reason.UNQUOTED).any() and ledger.has(Reason.UNQUOTED, Reason.EXPIRED, Reason.INCOMPLETE).all():
        remedy = "There are no live quotes. Download it in trading hours, or pass use_last=True to fit last trades."
    elif ledger.has(Reason.UPPER_BOUND, Reason.LOWER_BOUND).any() and np.isnan(np.fmax(quotes.mid, quotes.vol)).all():
        remedy = "One side alone only bounds a vol. Give bids and asks, or name the column price to fit it as it is."
    elif np.nanmax(np.fmax(np.fmax(quotes.ask, quotes.price), 0)) < 2 and np.nanmax(np.fmax(quotes.strike, 0)) > 50:
        remedy += " If premiums are in coin, pass premium='coin'."
    elif ledger.has(Reason.TOO_HIGH).any():
        remedy += " If a crypto venue's premiums are in dollars, pass premium='cash'."
    return InputError(f"{quotes.file[0]} has no usable two-sided quote: {ledger}. {remedy}")


def under_carry(chain: Chain, carry: Carry, notes: tuple[str, ...]) -> Market:
    """Turn prices into vols, and give every quote its reason."""
    quotes = chain.table
    vols, ledger = imply_vols(quotes, chain.ledger, carry.curves)
    if not ledger.has(Reason.FITTED).any():
        raise _nothing_usable(quotes, ledger)
    (rows,) = np.nonzero(ledger.in_use)
    order = rows[np.lexsort((vols.level[rows], vols.k[rows], quotes.expiry[rows]))]
    return Market(chain, carry, vols, ledger, order, notes)


def imply_market(chain: Chain, prior: CarryPrior, carried: Carried | None = None) -> Market:
    if not chain.ledger.in_use.any():
        raise _nothing_usable(chain.table, chain.ledger)
    check_stated(chain)
    chain, carry, notes = imply_carry(chain, prior, carried)
    chain = chain.placed(carry.curves.forward)
    if chain.table.are_prices and chain.table.american.any():
        notes.append("Early-exercise premiums are removed on a lattice, with any cash dividends escrowed.")
    market = under_carry(chain, carry, (*chain.notes, *notes))
    check_date(chain.timeline, market.observations)
    return market
