import pytest
from hypothesis import HealthCheck, settings
from support import EXAMPLE, base, smiles

import volweave as vw
from volweave.lab.simulated import listed_chain

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def example():
    return vw.fit(EXAMPLE)


@pytest.fixture(scope="session")
def base_surface():
    return vw.fit(base())


@pytest.fixture(scope="session")
def payer():
    """A stock with a skew and large quarterly dividends."""
    dividends = {(20 + 91 * n) / 365: 1.0 for n in range(8)}
    table = smiles([0.1, 0.3, 0.5, 1, 2], skew=0.08)
    return vw.fit(table, as_of="2026-03-03", spot=100, rate=0.05, dividend_yield=0, dividends=dividends, events=[])


@pytest.fixture(scope="session")
def thin():
    """From a few calls and puts, so that its forwards and its rate are unsure too."""
    return vw.fit(listed_chain(seed=1).query("4300 < strike < 5500").groupby("expiry").sample(6, random_state=0))
