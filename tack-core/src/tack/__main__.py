"""`python -m tack` is the `tack` command."""

import sys

from tack.cli import main

if __name__ == "__main__":
    sys.exit(main())
