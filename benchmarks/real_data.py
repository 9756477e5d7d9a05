"""Where the real images are: the same folder that the tests use."""

import os
from pathlib import Path

DATA = Path(os.environ.get("TRAPLINE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
