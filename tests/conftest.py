import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Tests run side by side, so each keeps to one thread.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever modules happen to be loaded, which undoes the seeding.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture
def lab(tmp_path):
    from lab import Lab

    with Lab(tmp_path / "a lab") as lab:
        yield lab
