"""Option quotes in, a provably arbitrage-free implied-volatility surface with error bands out."""

from volweave.errors import InputError
from volweave.version import VERSION

# Imported on first use, so that `volweave --help` loads no numerical library.
lazy from volweave.api.books import explain
lazy from volweave.api.checks import check_quotes, check_smiles
lazy from volweave.api.fitting import fit
lazy from volweave.api.inversion import implied_vol, invert_prices
lazy from volweave.api.reading import read_chain
lazy from volweave.api.shapes import Shape
lazy from volweave.api.surface import Surface, load
lazy from volweave.batch.run import fit_batch
lazy from volweave.lab.comparison import compare
lazy from volweave.learning.run import learn
lazy from volweave.models.paper.settings import PaperSettings
lazy from volweave.quotes.chain import Chain

__version__ = VERSION
__all__ = [
    "Chain",
    "InputError",
    "PaperSettings",
    "Shape",
    "Surface",
    "check_quotes",
    "check_smiles",
    "compare",
    "explain",
    "fit",
    "fit_batch",
    "implied_vol",
    "invert_prices",
    "learn",
    "load",
    "read_chain",
]


def __dir__() -> list[str]:
    return __all__
