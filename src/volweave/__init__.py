"""Option quotes in, a provably arbitrage-free implied-volatility surface with error bands out."""

from importlib import import_module
from typing import TYPE_CHECKING

from volweave.errors import InputError as InputError

if TYPE_CHECKING:
    from volweave.api.books import explain as explain
    from volweave.api.checks import check_quotes as check_quotes
    from volweave.api.checks import check_smiles as check_smiles
    from volweave.api.fitting import fit as fit
    from volweave.api.inversion import implied_vol as implied_vol
    from volweave.api.inversion import invert_prices as invert_prices
    from volweave.api.reading import read_chain as read_chain
    from volweave.api.shapes import Shape as Shape
    from volweave.api.surface import Surface as Surface
    from volweave.api.surface import load as load
    from volweave.batch.run import fit_batch as fit_batch
    from volweave.lab.comparison import compare as compare
    from volweave.learning.run import learn as learn
    from volweave.models.paper.settings import PaperSettings as PaperSettings
    from volweave.quotes.chain import Chain as Chain

__version__ = "0.2.0"

# Imported on first use, so that `volweave --help` loads no numerical library.
_HOMES = {
    "Chain": "quotes.chain",
    "PaperSettings": "models.paper.settings",
    "Shape": "api.shapes",
    "Surface": "api.surface",
    "check_quotes": "api.checks",
    "check_smiles": "api.checks",
    "compare": "lab.comparison",
    "explain": "api.books",
    "fit": "api.fitting",
    "fit_batch": "batch.run",
    "implied_vol": "api.inversion",
    "invert_prices": "api.inversion",
    "learn": "learning.run",
    "load": "api.surface",
    "read_chain": "api.reading",
}

if not TYPE_CHECKING:
    __all__ = ["InputError", *_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'volweave' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"volweave.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
