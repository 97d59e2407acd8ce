"""Settings for every test: no disk cache, and the verifier after each pass."""

import os

os.environ.setdefault("TACK_CACHE", "off")
os.environ.setdefault("TACK_VERIFY", "1")
