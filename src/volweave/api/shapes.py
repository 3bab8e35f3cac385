"""A learned prior, as users hold it."""

import os
from dataclasses import dataclass, field

from volweave.errors import InputError
from volweave.fitting.result import Fit
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.storage import shape_file
from volweave.storage.atomic import write_text
from volweave.storage.shape_file import Learned, default_shape

LISTED = 12  # of the names or days that were held out


@dataclass(frozen=True)
class Shape:
    """What `learn` returns, and `fit`, `update` and `fit_batch` take as `shape`."""

    prior: ShapePrior = field(repr=False)
    learned: Learned | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Shape:
        return cls(*shape_file.load(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(path, shape_file.dumps(self.prior, self.learned))

    def summary(self) -> str:
        """What it was learned from, and what it gained on chains that were held out."""
        if (learned := self.learned) is None:
            return "This shape has no record of how it was learned."
        lines = [f"Chains: {learned.chains:,}. Names: {learned.names:,}, with a history: {len(self.prior.names):,}."]
        if (before := learned.miss_before) and (after := learned.miss_after):
            more = f" and {len(learned.held_out) - LISTED:,} more" if len(learned.held_out) > LISTED else ""
            lines += [
                f"Held out: {', '.join(learned.held_out[:LISTED])}{more}.",
                f"A fit to thirty of their quotes misses the others by {100 * after:.3f} vol points, "
                f"against {100 * before:.3f} before: a gain of {before / after:.2f}.",
            ]
            if after > before:
                lines.append("That is a loss, so keep the prior that you had.")
        else:
            lines.append("The chains are too few to hold any out, so the gain is unknown.")
        return "\n".join(lines)


type GivenShape = Shape | str | os.PathLike[str] | None


def shape_for(given: GivenShape, earlier: Fit | None = None) -> ShapePrior:
    """With none given, that of an earlier fit of the same name, or else the default."""
    if given is None:
        return (earlier and earlier.shape) or default_shape()
    if not isinstance(given, Shape | str | os.PathLike):
        raise InputError(f"shape is a {type(given).__name__}. Give what learn returned, or the path of a saved one.")
    return (given if isinstance(given, Shape) else Shape.load(given)).prior
