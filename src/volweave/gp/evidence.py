"""The negative log marginal likelihood of a Gaussian (equation 18)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from volweave.numerics.arrays import Floats


class Evidence(NamedTuple):
    value: float
    weights: Floats  # K⁻¹ y
    precision: Floats  # K⁻¹
    whiten: Floats  # L⁻¹, where K = L L'

    @property
    def by_covariance(self) -> Floats:
        """The value's gradient with respect to K."""
        return 0.5 * (self.precision - np.outer(self.weights, self.weights))


def gaussian_value(quadratic: float, log_determinant: float, size: int) -> float:
    return 0.5 * (quadratic + log_determinant + size * math.log(2 * math.pi))


def whitener(covariance: Floats) -> Floats:
    """The inverse of the lower Cholesky factor. Raises LinAlgError if the matrix is not positive definite."""
    factor, failed = lapack.dpotrf(covariance.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def evidence(covariance: Floats, y: Floats) -> Evidence:
    whiten = whitener(covariance)
    white = whiten @ y
    value = gaussian_value(float(white @ white), -2 * float(np.log(whiten.diagonal()).sum()), len(y))
    return Evidence(value, white @ whiten, whiten.T @ whiten, whiten)
