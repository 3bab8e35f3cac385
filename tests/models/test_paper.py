import numpy as np
import pytest
from support import base, central_difference, vols

import volweave as vw
from volweave.gp.kronecker import TwoTaskData
from volweave.lab import heston
from volweave.lab.simulated import listed_chain
from volweave.models.paper.objective import EMBEDDING_PRIOR, PaperObjective
from volweave.models.paper.sabr_slices import SlicedSabr
from volweave.models.paper.synthetic import audit

PARAMETERS = np.r_[np.log([0.8, 1.7, 0.05, 0.004, 0.01, 1e-4, 2e-5]), 0.3, -0.2, -0.1, 0.25]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    axes, points = (np.linspace(-2, 2, 35), np.linspace(-1.5, 1.5, 35)), tuple(random.uniform(-2, 2, (2, 166)))
    source = 0.3 + 0.05 * np.outer(np.sin(axes[0]), axes[1]) + 0.01 * random.normal(size=(35, 35))
    return TwoTaskData(axes, source, points, 0.31 + 0.06 * np.sin(points[0]) * points[1])


def textbook(data, parameters, new):
    """Equations 11 to 24, on the whole matrix."""
    lengths, (shared, *own), noise, embeddings = (
        np.exp(parameters[:2]),
        np.exp(parameters[2:5]),
        np.exp(parameters[5:7]),
        parameters[7:].reshape(2, -1),
    )
    grid = np.array([(a, b) for a in data.axes[0] for b in data.axes[1]])
    x, y = np.vstack([grid, np.column_stack(data.points)]), np.append(data.source, data.target)
    task = np.repeat([0, 1], [len(grid), len(data.target)])
    tasks = np.array([[shared * np.exp(-np.sum((e - f) ** 2)) for f in embeddings] for e in embeddings]) + np.diag(own)

    def kernel(a, b):
        r = np.sqrt(5) * np.abs(a[:, None] - b) / lengths
        return ((1 + r + r**2 / 3) * np.exp(-r)).prod(axis=2)

    covariance, cross = (
        kernel(x, x) * tasks[task][:, task] + np.diag(noise[task]),
        kernel(x, new) * tasks[task, 1][:, None],
    )
    solved = np.linalg.solve(covariance, np.column_stack([y, cross]))
    best = EMBEDDING_PRIOR.penalty(embeddings)
    prior = ((embeddings - best.mean) ** 2).sum() / (2 * best.variance) + embeddings.size / 2 * np.log(best.variance)
    hyperprior = (EMBEDDING_PRIOR.shape + 1) * np.log(best.variance) + EMBEDDING_PRIOR.scale / best.variance
    constant = (len(y) + embeddings.size) / 2 * np.log(2 * np.pi)
    value = y @ solved[:, 0] / 2 + np.linalg.slogdet(covariance)[1] / 2 + prior + hyperprior + constant
    return value, cross.T @ solved[:, 0], tasks[1, 1] - (cross * solved[:, 1:]).sum(axis=0)


def test_the_kronecker_form_is_the_textbook_one(data):
    new = np.random.default_rng(1).uniform(-2.5, 2.5, (40, 2))
    value, mean, variance = textbook(data, PARAMETERS, new)
    process = PaperObjective(data).process(PARAMETERS)
    assert PaperObjective(data)(PARAMETERS)[0] == pytest.approx(value, abs=1e-8)
    np.testing.assert_allclose(process.mean(tuple(new.T)), mean, rtol=1e-8)
    np.testing.assert_allclose(process.variance(tuple(new.T)), variance, rtol=1e-8)


def test_the_gradient_agrees_with_finite_differences(data):
    objective = PaperObjective(data)
    expected = [
        central_difference(lambda h, e=e: objective(PARAMETERS + h * e)[0], 0, 1e-5) for e in np.eye(len(PARAMETERS))
    ]
    np.testing.assert_allclose(objective(PARAMETERS)[1], expected, rtol=1e-5, atol=1e-5)


def test_it_beats_the_published_error_at_the_short_end():
    model = heston.REGIMES["Base"]
    surface, truth = vw.fit(heston.quotes(model), method="paper"), heston.smile(model, 0.3, heston.TEST_STRIKES)
    assert np.sqrt(np.mean((surface.vol(strike=truth.strike, expiry=0.3) - truth.vol) ** 2)) < 1.69e-3
    assert 0 < surface.details["task_correlation"][0][1] <= 1
    np.testing.assert_allclose(np.sum(list(surface.details["variance_shares"].values()), axis=0), 1)


def test_the_seed_decides_the_source_noise():
    def vol(seed):
        return vw.fit(base(), method="paper", settings=vw.PaperSettings(grid=(9, 9), seed=seed)).vol(
            strike=95, expiry=0.5
        )

    assert vol(1) == vol(1) != vol(2)


def test_a_parameter_on_a_bound_is_reported():
    rising = vols(0.5, [80, 90, 100, 110, 120], [0.5, 0.58, 0.66, 0.73, 0.8])
    assert "rho is on a bound" in vw.fit(rising, method="paper").summary()
    assert "on a bound" not in vw.fit(rising, method="sabr").summary()


@pytest.mark.parametrize(
    ("years", "beta", "parameters", "fault"),
    [(20, 1.0, (0.2, -0.95, 1.5), "vol is negative"), (10, 0.5, (0.25, -0.3, 0.6), "butterfly arbitrage")],
)
def test_a_broken_expansion_is_flagged(years, beta, parameters, fault):
    sabr = SlicedSabr(beta, np.array([years]), np.array([parameters]), np.array([[0, 9], [-1, 1], [0, 9]]))
    assert fault in " ".join(audit(sabr, np.log([0.2, 1.0]), np.full(2, float(years))))


def test_a_chain_over_the_limit_is_thinned_with_a_reason():
    quotes = vw.fit(listed_chain(10, 100), method="gp").quotes
    assert (quotes.reason == "fitted").sum() <= 700
    assert quotes.reason.str.contains("thinned").sum() > 100


def test_bad_settings_are_named():
    with pytest.raises(vw.InputError, match="beta is 2"):
        vw.PaperSettings(beta=2)
