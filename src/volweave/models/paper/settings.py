"""What a user can set of the paper's model."""

from dataclasses import dataclass

import numpy as np

from volweave.errors import InputError

type Bounds = tuple[float, float]
# Of alpha, rho and nu. The paper's rule out positive skews and short expiries, which would be unfair to a baseline.
PAPER_BOUNDS = (0.01, 2.0), (-0.99, 0.0), (0.05, 1.5)
WIDE_BOUNDS = (1e-3, 20.0), (-0.999, 0.999), (0.0, 100.0)


@dataclass(frozen=True)
class PaperSettings:
    """Settings of `method="paper"`. The SABR ones also apply to the `sabr` and `nn` baselines.

    A bound that is left out is the paper's for `paper`, and wide open for the baselines.
    """

    beta: float = 0.5
    source_noise: float = 0.01  # standard deviation, in vol
    grid: tuple[int, int] = (35, 35)  # strikes, then expiries
    alpha_bounds: Bounds | None = None  # of alpha over F^(1 - beta), which is about the vol
    rho_bounds: Bounds | None = None
    nu_bounds: Bounds | None = None
    embedding_size: int = 2
    seed: int = 0

    def __post_init__(self) -> None:
        (alpha, top_alpha), (rho, top_rho), (nu, top_nu) = self.bounds(WIDE_BOUNDS)
        for name, is_valid, remedy in (
            ("beta", 0 <= self.beta <= 1, "a number from 0 to 1"),
            ("source_noise", 0 <= self.source_noise < 1, "a vol as a decimal, such as 0.01"),
            ("grid", len(self.grid) == 2 and all(2 <= size <= 100 for size in self.grid), "two sizes from 2 to 100"),
            ("alpha_bounds", 0 < alpha < top_alpha < np.inf, "a rising pair of positive numbers"),
            ("rho_bounds", -1 < rho < top_rho < 1, "a rising pair inside (-1, 1)"),
            ("nu_bounds", 0 <= nu < top_nu < np.inf, "a rising pair from zero up"),
            ("embedding_size", 1 <= self.embedding_size <= 32, "a size from 1 to 32"),
            ("seed", 0 <= self.seed < 2**32, "a whole number from zero up"),
        ):
            if not is_valid:
                raise InputError(f"{name} is {getattr(self, name)!r}. Give {remedy}.")

    def bounds(self, defaults: tuple[Bounds, Bounds, Bounds]) -> list[Bounds]:
        """Of alpha, rho and nu."""
        given = self.alpha_bounds, self.rho_bounds, self.nu_bounds
        return [default if bound is None else bound for bound, default in zip(given, defaults, strict=True)]
