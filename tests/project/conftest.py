import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def root(pytestconfig):
    return pytestconfig.rootpath


@pytest.fixture(scope="session")
def run():
    """Runs a command as a user would, with none of the tests' settings but TACK_CACHE, and gives what it printed."""

    def run_command(*command, cwd, status=0, **settings):
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("TACK_", "PYTHONPATH"))
        }
        environment |= {"TACK_CACHE": "off", **settings}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run_command
