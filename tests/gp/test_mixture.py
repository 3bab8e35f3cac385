import numpy as np
import pytest
from scipy.stats import multivariate_normal

from volweave.gp.mixture import Mixture, Rows
from volweave.gp.recurring import DAY, Background, Rhythm, StepSearch


@pytest.mark.parametrize("seed", range(3))
def test_a_mixture_is_conditioned_as_bayes_rule_says(seed):
    random = np.random.default_rng(seed)
    means, factors, weights = random.normal(size=(3, 4)), random.normal(size=(3, 4, 4)), np.array([0.5, 0.3, 0.2])
    design, data, point = random.normal(size=(2, 4)), random.normal(size=2), random.normal(size=4)
    posterior = Mixture(np.log(weights), means, factors, [0, 1, 2]).given(Rows(design, data), point)
    for i, (mean, prior) in enumerate(zip(means, factors @ factors.mT, strict=True)):
        predicted, spread = design @ (mean - point), design @ prior @ design.T + np.eye(2)
        gain = prior @ design.T @ np.linalg.inv(spread)
        np.testing.assert_allclose(posterior.means[i], mean + gain @ (data - predicted))
        np.testing.assert_allclose(posterior.factors[i] @ posterior.factors[i].T, prior - gain @ design @ prior)
        weights[i] *= multivariate_normal(predicted, spread).pdf(data)
    np.testing.assert_allclose(posterior.chances, weights / weights.sum())


@pytest.mark.parametrize("size", [0.0, 0.006])
def test_recurring_steps_are_found_if_they_are_there(size):
    times, steps, noise = np.arange(10, 360, 14) * DAY, 30 * DAY + 0.25 * np.arange(4), 2e-4
    total = size * (times[:, None] >= steps).sum(axis=1) + np.random.default_rng(0).normal(0, noise, len(times))
    rhythms = [Rhythm(period, 0.1, 0.004, 0.9, 3 * DAY) for period in (0.25, 0.5, 1 / 12)]
    search = StepSearch(times, [Background(0.0, np.eye(len(times)) / noise, total / noise)], rhythms, 0.0)
    assert (search.log_odds > 0) == (size > 0)
    if size:
        found = search.likeliest()
        assert (found.rhythm.period, found.size) == (0.25, pytest.approx(size, rel=0.05))
        np.testing.assert_allclose(found.quantile(0.5)[:4], steps, atol=7 * DAY)


@pytest.mark.parametrize(("chance", "variance"), [(0.04, 0.96 + 0.04 * 100), (0.01, 1.0)])
def test_a_wide_component_counts_if_a_band_of_95_percent_would_have_to_cover_it(chance, variance):
    mixture = Mixture(np.log([1 - chance, chance]), np.zeros((2, 1)), np.array([[[1.0]], [[10.0]]]), [0, 1])
    assert mixture.factor_about(np.zeros(1)).item() ** 2 == pytest.approx(variance)


def test_later_evidence_widens_a_mixture_and_never_narrows_it():
    mixture = Mixture(np.log([0.7, 0.2, 0.1]), np.zeros((3, 1)), np.ones((3, 1, 1)), [0, 1, 2])
    later = Mixture(np.log([0.4, 0.6]), np.zeros((2, 1)), np.ones((2, 1, 1)), [0, 2])
    np.testing.assert_allclose(mixture.widened_by(later).chances, np.array([0.7, 0.2, 0.6]) / 1.5)


def test_a_mixture_beside_another_has_the_given_odds_and_labels_of_its_own():
    mixture = Mixture(np.log([7.0, 3.0]), np.zeros((2, 1)), np.ones((2, 1, 1)), [0, 2])
    other = Mixture(np.log([0.1, 0.3]), np.ones((2, 1)), np.ones((2, 1, 1)), [0, 2])
    both = mixture.beside(other, np.log(0.25))
    np.testing.assert_allclose(both.chances, [0.56, 0.24, 0.05, 0.15])
    assert len(set(both.labels)) == 4
