"""tools/install-toolchains, on toolchains of the test's own and with a mock of micromamba."""

import shutil
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the toolchains are Debian's")

MICROMAMBA = '#!/bin/sh\necho "$*" >>calls\nwhile [ "$1" != --prefix ]; do shift; done\nmkdir -p "$2"\n'


@pytest.fixture
def install(root, run, tmp_path):
    """Runs the installer with some scripts, on a PATH that has only the basic commands and what `bin` holds."""
    for folder in ("tools/toolchains", "bin"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("install-toolchains", "toolchain-helpers.sh"):
        shutil.copy(root / "tools" / name, tmp_path / "tools")
    for command in ("cat", "cksum", "dirname", "flock", "mkdir", "mv", "rm", "touch", "tr"):
        (tmp_path / "bin" / command).symlink_to(shutil.which(command))

    def run_installer(*names, status=0, **scripts):
        for name, text in scripts.items():
            (tmp_path / "tools/toolchains" / name).write_text(text)
        settings = {"PATH": str(tmp_path / "bin"), "TOOLCHAINS": "installed"}
        return run("tools/install-toolchains", *names, cwd=tmp_path, status=status, **settings)

    return run_installer


def test_only_what_is_asked_for_is_installed_and_the_env_file_adds_up(install, tmp_path):
    install("top", base="remember BASE 1", top='needs base\nremember TOP "$prefix"', other="remember OTHER 2")
    first = f'export BASE="1"\nexport TOP="{tmp_path}/installed/top"\n'
    assert (tmp_path / "installed/env").read_text() == first
    install()
    assert sorted((tmp_path / "installed/env").read_text().splitlines()) == sorted(
        [*first.splitlines(), 'export OTHER="2"']
    )


def test_an_environment_is_made_again_only_for_other_packages(install, tmp_path):
    (tmp_path / "bin/micromamba").write_text(MICROMAMBA)
    (tmp_path / "bin/micromamba").chmod(0o755)
    for version in (1, 1, 2):
        install(tool=f"conda_environment main thing={version}")
    calls = (tmp_path / "calls").read_text().splitlines()
    assert [call.partition("--override-channels ")[2] for call in calls] == [
        "--channel conda-forge thing=1",
        "--channel conda-forge thing=2",
    ]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("conda_environment main thing", "micromamba, which is not on PATH"),
        ("apt_packages g++", "no apt. Install its counterparts of these packages: g++"),
        ("needs nothing", "no toolchain named nothing. There are: tool"),
        ('once "$folder" false\necho carried on', ""),
    ],
)
def test_a_failure_stops_the_run_and_says_what_to_do(install, script, complaint):
    output = install(tool=script, status=1)
    assert complaint in output and "carried on" not in output
