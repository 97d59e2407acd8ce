"""Lets the tests import from the folder of the test driver."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "stand_in"))
