import pytest
from hypothesis import HealthCheck, settings
from support import EXAMPLE, base

import volweave as vw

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
