"""The methods by name."""

from collections.abc import Callable
from importlib import import_module
from typing import Literal, get_args

from volweave.errors import InputError
lazy from volweave.models.estimate import Estimate, Problem

Method = Literal["mtgp", "paper", "sabr", "gp", "ssvi", "spline", "nn"]
METHODS: tuple[Method, ...] = get_args(Method)


def estimator(method: str) -> Callable[[Problem], Estimate]:
    """Imported on demand, since the comparison methods load much of SciPy."""
    if method not in METHODS:
        raise InputError(f"method is {method!r}. Choose from: {', '.join(METHODS)}.")
    module = f"{method}.method" if method in ("mtgp", "paper") else f"baselines.{method}"
    return getattr(import_module(f"volweave.models.{module}"), f"fit_{method}")
