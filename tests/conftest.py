"""Fixtures that tests of every part share."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in ("MLFLOW_TRACKING_URI", "TRAPLINE_STORE"):
    os.environ.pop(name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


def skip_unless(available, why):
    """Skip a test that lacks a server or real data. In CI that is a failure."""
    if not available:
        (pytest.fail if os.environ.get("TRAPLINE_NO_SKIP") else pytest.skip)(why)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("TRAPLINE_TEST_DATA", ROOT.parent / "shared" / "data"))
    skip_unless(folder.is_dir(), f"no real images at {folder}; set TRAPLINE_TEST_DATA")
    return folder.resolve()
