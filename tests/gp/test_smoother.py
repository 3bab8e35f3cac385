import numpy as np
import pytest

from volweave.gp.kernels import Brownian, Constant, Matern, White
from volweave.gp.outliers import SURPRISE, contradicted
from volweave.gp.regression import Dense
from volweave.gp.separable import Term, posterior_mean
from volweave.gp.smoother import Smoother

YEARS = np.array([0.1, 0.15, 0.4, 0.41, 1.0, 2.5])
TIMES = {"time": YEARS, "log": np.log(YEARS), "root": np.sqrt(YEARS)}


def problem(counts):
    random, u = np.random.default_rng(0), np.linspace(-1, 1, 8)
    terms = [
        Term(slice(0, 8), Matern(2.5, 0.8)(u, u), Matern(2.5, 2.0), "log"),
        Term(slice(0, 8), 0.1 * Matern(2.5, 0.3)(u, u), Matern(1.5, 0.5), "log", "root"),
        Term(slice(0, 8), 0.01 * np.eye(8), White(), "time"),
        Term(slice(8, 9), np.eye(1), Brownian(), "time"),
        Term(slice(9, 11), np.eye(2), Constant(), "time"),
    ]
    slot = np.repeat(np.arange(len(YEARS)), counts)
    design, noise = random.normal(size=(len(slot), 11)), random.uniform(0.01, 0.2, len(slot))
    covariance = sum(term.gram(design, TIMES, slot) for term in terms) + np.diag(noise**2)
    return terms, slot, design, noise, covariance, np.linalg.cholesky(covariance) @ random.normal(size=len(slot))


@pytest.mark.parametrize("counts", [[3, 0, 1, 12, 0, 5], [200, 0, 100, 200, 0, 200], [900, 100, 0, 1000, 500, 500]])
def test_the_smoother_is_the_dense_posterior(counts):
    check_posterior(Smoother, counts)


def test_the_plain_form_is_too():
    check_posterior(Dense, [3, 0, 1, 12, 0, 5])


def check_posterior(kind, counts):
    terms, slot, design, noise, covariance, y = problem(counts)
    smoother = kind(terms, TIMES, np.array(counts), design, noise)
    smoothed = smoother.smooth()
    rows, at = np.tile(np.eye(11), (len(YEARS), 1)), np.repeat(np.arange(len(YEARS)), 11)
    joint = sum(term.gram(np.vstack([rows, design]), TIMES, np.append(at, slot))[: len(at)] for term in terms)
    prior, cross = joint[:, : len(at)], joint[:, len(at) :]
    solved = np.linalg.solve(covariance, np.column_stack([y, cross.T]))
    np.testing.assert_allclose(
        posterior_mean(terms, TIMES, smoother.solve(y).loads, TIMES).ravel(), cross @ solved[:, 0], atol=1e-7
    )
    expected = (prior - cross @ solved[:, 1:]).reshape(6, 11, 6, 11)[range(6), :, range(6)]
    np.testing.assert_allclose(smoothed.covariances, expected, atol=1e-8)
    assert (np.diagonal(smoothed.covariances, axis1=1, axis2=2) > 0).all()


@pytest.mark.parametrize(("kind", "first"), [(Smoother, 24), (Dense, 0)])
def test_leaving_one_out_matches_refitting_without_it(kind, first):
    counts = [20, 0, 4, 30, 0, 15]
    terms, _, design, noise, covariance, y = problem(counts)
    others, planted = np.arange(len(y)) != 30, 30
    weights = np.linalg.solve(covariance[others][:, others], covariance[others, planted])
    mean, sd = weights @ y[others], np.sqrt(covariance[planted, planted] - weights @ covariance[others, planted])
    for deviations, expected in ((0.99 * SURPRISE, []), (1.01 * SURPRISE, [planted]), (40, [planted])):
        y[planted] = mean + deviations * sd
        smoother = kind(terms, TIMES, np.array(counts), design, noise)
        (block,) = (block for block in smoother.smooth().blocks if (block.points.start or 0) == first)
        found = contradicted(block, smoother.solve(y).weights, noise, noise, 0 * noise, np.zeros(len(y), bool))
        assert list(first + np.flatnonzero(found)) == expected


@pytest.mark.parametrize("kind", [Smoother, Dense])
def test_the_covariance_at_new_times_is_the_dense_one(kind):
    counts, random = [20, 0, 4, 30, 0, 15], np.random.default_rng(1)
    terms, slot, design, noise, covariance, _ = problem(counts)
    years, rows, at = np.array([0.05, 0.4, 0.7, 3.0]), random.normal(size=(12, 11)), np.arange(12) % 4
    wanted = {"time": years, "log": np.log(years), "root": np.sqrt(years)}
    both = {name: np.append(wanted[name], TIMES[name]) for name in TIMES}
    joint = sum(term.gram(np.vstack([rows, design]), both, np.append(at, slot + 4))[:12] for term in terms)
    expected = joint[:, :12] - joint[:, 12:] @ np.linalg.solve(covariance, joint[:, 12:].T)
    found = kind(terms, TIMES, np.array(counts), design, noise).covariance(rows, wanted, at)
    np.testing.assert_allclose(found, expected, atol=1e-8)
