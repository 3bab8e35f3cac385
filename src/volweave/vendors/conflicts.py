"""Two columns that state the same term. They must agree, unless `columns=` names the one to trust."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Labels
from volweave.vendors.cells import Column


@dataclass(frozen=True, eq=False)
class Conflicts:
    """Settles the disagreements within one table, and keeps a note of each that the user has settled."""

    columns: Mapping[str, Column]
    chosen: frozenset[str]  # the fields that `columns=` names
    notes: list[str] = field(default_factory=list)

    def settle(self, term: str, rivals: Mapping[str, Labels], differ: Bools, hint: str = "") -> Labels:
        """`rivals` holds two fields' values. The first is used, and the second fills its gaps."""
        (first, values), (second, others) = rivals.items()
        if differ.any():
            trusted = self._trusted(term, first, second, differ, hint)
            values = np.where(differ, rivals[trusted], values)
        return np.where(np.isnan(values), others, values)

    def _trusted(self, term: str, first: str, second: str, differ: Bools, hint: str) -> str:
        table, at = self.columns[first].table, int(differ.argmax())
        names = {name: table.header[self.columns[name].position] for name in (first, second)}
        if len(chosen := self.chosen & {first, second}) == 1:
            (trusted,) = chosen
            self.notes.append(
                f"The columns {names[first]!r} and {names[second]!r} disagree on the {term} of {differ.sum():,} "
                f"quotes; {names[trusted]!r} is used, as columns= names it."
            )
            return trusted
        one, other = (str(self.columns[name].cells.iloc[at])[:60] for name in names)
        choices = " or ".join(f"columns={{{column!r}: {name!r}}}" for name, column in names.items())
        raise InputError(
            f"{table.place(at, self.columns[first].position)} holds {one!r}, but column {names[second]!r} holds "
            f"{other!r}, so they disagree on the {term}. Drop the wrong one, or name only the right one: {choices}."
            + hint
        )
