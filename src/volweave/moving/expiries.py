"""Which of an earlier surface's expiries an update keeps."""

import numpy as np

from volweave.market.observations import Coverage
from volweave.numerics.arrays import Floats

SAME_EXPIRY = 0.1 / 365
SPANNED, FEWEST_QUOTES = 0.8, 3  # the share of the expiries that quotes must show anew, and the quotes for each
MOST_CARRIED = 48  # expiries, unless the surface or the quotes have more


def _nearest(times: Floats, among: Floats) -> Floats:
    return among[np.abs(np.subtract.outer(times, among)).argmin(axis=1)] if len(among) else np.full(len(times), np.inf)


def spans(shown: Floats, carried: Floats, elapsed: float) -> bool:
    """Whether these expiries stand for most of the carried ones and the last. A tenor's expiry moves with the days."""
    is_shown = np.abs(_nearest(carried, shown) - carried) < elapsed + SAME_EXPIRY
    return bool(is_shown[-1] and is_shown.mean() >= SPANNED)


def brought(coverage: Coverage, quoted: Floats, *, is_superseded: bool) -> Coverage:
    """The earlier expiries that stay, with those that are quoted again at today's exact times."""
    nearest = _nearest(coverage.expiries, quoted)
    is_quoted = np.abs(nearest - coverage.expiries) < SAME_EXPIRY
    expiries, first = np.unique(np.where(is_quoted, nearest, coverage.expiries), return_index=True)
    is_kept = is_quoted[first] | (not is_superseded)
    # Quotes by tenor bring new expiries each day, so the most crowded of the old ones give way.
    while len(merged := np.union1d(expiries[is_kept], quoted)) > max(MOST_CARRIED, len(first), len(quoted)):
        gaps = np.diff(np.log(merged), prepend=-np.inf, append=np.inf)
        room = np.where(np.isin(merged, quoted), np.inf, gaps[:-1] + gaps[1:])
        if not np.isfinite(room.min()):
            break
        is_kept &= expiries != merged[room.argmin()]
    return Coverage(expiries[is_kept], coverage.lowest[first][is_kept], coverage.highest[first][is_kept])
