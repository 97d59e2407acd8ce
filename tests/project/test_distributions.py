"""The distributions build, install outside the checkout with only what they declare, and run a kernel.

Nothing is downloaded: each new environment gets links to this one's copies of the declared dependencies.
"""

import importlib.metadata
import re
import shutil
import sys
import sysconfig
import tarfile
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import tack

from .pages import FOLDERS, PROJECTS, ROOT

BACKENDS = [name for name in PROJECTS if name != "tack-core"]
SCRIPT = """
import sys
import numpy as np
import tack

@tack.kernel
def squares(x, out):
    total = 0.0
    for i in range(len(x)):
        out[i] = x[i] ** 2
        total += out[i]
    return total

assert tack.__file__.startswith(sys.prefix)
x, out = np.arange(100, dtype=np.float32), np.zeros(100, np.float32)
if sys.argv[1] == "run":
    print(squares(x, out), out[-1], "on", tack.get_default_device())
else:
    print(tack.inspect(squares, x, out, mode=sys.argv[1], target=sys.argv[2])[:10_000])
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A copy of the distributions' folders, as they are in the working tree."""
    folder = tmp_path_factory.mktemp("sources")
    for name in PROJECTS:
        shutil.copytree(FOLDERS[name], folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


@pytest.fixture(scope="module")
def dist(sources, run, tmp_path_factory):
    """What `make dist` makes: an sdist of each distribution, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    for name in PROJECTS:
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, name, cwd=sources)
    return folder


def dependencies(requirements, extras=()):
    """The installed distributions that some requirements call for, directly or not, other than Tack's."""
    for requirement in map(Requirement, requirements):
        if requirement.marker and not any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            continue
        if requirement.name not in PROJECTS:
            distribution = importlib.metadata.distribution(requirement.name)
            yield distribution
            yield from dependencies(distribution.requires or (), requirement.extras)


class Environment:
    def __init__(self, folder, run):
        self.folder, self.run = folder, run
        venv.create(folder, symlinks=True)
        self.python = folder / "bin/python"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        (folder / "script.py").write_text(SCRIPT)

    def link(self, requirements):
        for distribution in dependencies(requirements):
            for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
                if not (self.packages / top).exists():
                    (self.packages / top).symlink_to(distribution.locate_file(top))

    def install(self, names, *arguments):
        self.link([requirement for name in names for requirement in PROJECTS[name]["dependencies"]])
        options = "--no-index", "--no-build-isolation", "--no-compile"
        self.run(sys.executable, "-m", "pip", "--python", self.python, "install", *options, *arguments, cwd=self.folder)

    def script(self, *arguments, **settings):
        return self.run(self.python, "script.py", *arguments, cwd=self.folder, **settings)


@pytest.fixture
def environment(tmp_path, run):
    return Environment(tmp_path, run)


def test_wheels_run_a_kernel_and_the_command(environment, dist):
    environment.install(["tack-core", "tack-backend-cpu"], "--find-links", dist, "tack-backend-cpu")
    assert environment.script("run") == "328350.0 9801.0 on cpu:0\n"
    listing = environment.run(environment.folder / "bin/tack", "devices", cwd=environment.folder)
    assert [line.split()[0] for line in listing.splitlines()] == ["cpu:0", "interpreter:0"]


def test_git_urls_run_a_kernel(environment, sources, run):
    for command in ("init", "add .", "-c user.name=Test -c user.email=test@example.org commit --no-gpg-sign -m All"):
        run("git", *command.split(), cwd=sources)
    names = ["tack-core", "tack-backend-cpu"]
    environment.link(["hatchling"])
    environment.install(names, *(f"git+{sources.as_uri()}#subdirectory={name}" for name in names))
    assert environment.script("run") == "328350.0 9801.0 on cpu:0\n"


def test_the_core_alone_interprets_only_when_asked_and_has_the_scaffold(environment, dist):
    environment.install(["tack-core"], "--find-links", dist, "tack-core")
    assert environment.script("run", TACK_DEVICE="interpreter") == "328350.0 9801.0 on interpreter:0\n"
    assert "TACK_DEVICE=interpreter" in environment.script("run", status=1)
    environment.run(environment.folder / "bin/tack", "new-backend", "acme", cwd=environment.folder)
    assert (environment.folder / "tack-backend-acme/.github/workflows/test.yml").exists()


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        pytest.param(
            "tack-backend-cuda",
            ("binary", "cuda/sm_90"),
            "ELF",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is not published for macOS"),
        ),
        ("tack-backend-vulkan", ("source", "vulkan"), "OpEntryPoint"),
        ("tack-backend-hip", ("source", "hip/gfx942"), "__global__"),
        ("tack-backend-mesh", ("run",), "328350.0 9801.0 on mesh:0"),
        ("tack-backend-metal", ("source", "metal"), "metal_stdlib"),
        ("tack-backend-webgpu", ("source", "webgpu"), "@compute"),
        ("tack-backend-levelzero", ("source", "opencl"), "kernel"),
        pytest.param(
            "tack-backend-levelzero", ("run",), "328350.0 9801.0 on opencl:0", marks=pytest.mark.device("opencl")
        ),
    ],
)
def test_a_gpu_backend_needs_no_other(environment, dist, name, arguments, expected):
    environment.install(["tack-core", name], "--find-links", dist, name)
    assert not list(environment.packages.glob("llvmlite*"))
    assert expected in environment.script(*arguments)


@pytest.mark.parametrize("name", PROJECTS)
def test_archives_hold_all_the_source_its_type_marker_and_its_licence(dist, sources, name):
    stem = f"{name.replace('-', '_')}-{tack.__version__}"
    source = sources / name / "src"
    files = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    (package,) = {file.partition("/")[0] for file in files}
    with zipfile.ZipFile(dist / f"{stem}-py3-none-any.whl") as wheel:
        assert {file for file in wheel.namelist() if ".dist-info/" not in file} == files | {f"{package}/py.typed"}
        assert wheel.read(f"{stem}.dist-info/licenses/LICENSE") == (ROOT / "LICENSE").read_bytes()
    with tarfile.open(dist / f"{stem}.tar.gz") as sdist:
        assert f"{stem}/README.md" in sdist.getnames()


@pytest.mark.quick
@pytest.mark.parametrize("name", PROJECTS)
def test_the_distributions_agree(name):
    project = PROJECTS[name]
    assert (project["name"], project["version"], project["requires-python"]) == (name, tack.__version__, ">=3.11")
    assert "Typing :: Typed" in project["classifiers"]


@pytest.mark.quick
@pytest.mark.parametrize("name", BACKENDS)
def test_a_backend_takes_our_core_and_never_kitwares(name):
    (core,) = [found for found in map(Requirement, PROJECTS[name]["dependencies"]) if found.name in PROJECTS]
    assert core.name == "tack-core"
    assert list(core.specifier.filter(["0.1", "0.99", tack.__version__, "2.0"])) == [tack.__version__]
    assert PROJECTS[name]["entry-points"]["tack.backends"]


@pytest.mark.quick
def test_the_import_rules_cover_every_distribution():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    backends = {name.replace("-", "_") for name in BACKENDS}
    assert set(settings["root_packages"]) == {"tack", *backends}
    listed = [set(rule.get("forbidden_modules") or rule.get("modules") or ()) for rule in settings["contracts"]]
    assert [names & backends for names in listed if names & backends] == [backends, backends]


@pytest.mark.quick
def test_the_workflow_covers_every_backend():
    (listed,) = re.findall(r"backend: \[(.*)\]", (ROOT / ".github/workflows/test.yml").read_text())
    assert {f"tack-backend-{name}" for name in listed.split(", ")} == set(BACKENDS)


@pytest.mark.quick
def test_development_uses_the_dask_that_the_core_asks_for():
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    assert groups["dask"] == PROJECTS["tack-core"]["optional-dependencies"]["dask"]
