"""`tack new-backend` writes a backend that works, and conformance names the fault when that backend is broken."""

import os
import re
import shutil
import sys
import tomllib

import pytest

from tack.cli import main


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.quick
def test_the_scaffold_is_small_and_wholly_renamed(empty_folder):
    assert main(["new-backend", "big_chip2"]) == 0
    files = files_in(empty_folder / "tack-backend-big-chip2")
    assert {".github/workflows/test.yml", "tests/test_conformance.py", "src/tack_backend_big_chip2/py.typed"} < {*files}
    assert sum(text.count("\n") for text in files.values()) < 300
    assert "acme" not in repr(files).lower()
    project = tomllib.loads(files["pyproject.toml"])["project"]
    assert project["name"] == "tack-backend-big-chip2"
    assert project["entry-points"] == {"tack.backends": {"big_chip2": "tack_backend_big_chip2"}}


@pytest.mark.parametrize("name", ["", "Acme", "my-chip", "2d", "a b", "../up", "a__b", "a_", "acmé", "acme\n"])
def test_a_bad_name_is_explained(empty_folder, capsys, name):
    assert main(["new-backend", name]) == 1
    assert "cannot name a backend: use lower-case letters" in capsys.readouterr().err
    assert not os.listdir()


@pytest.mark.parametrize("name", ["interpreter", "auto"])
def test_a_name_in_use_is_refused(empty_folder, capsys, name):
    assert main(["new-backend", name]) == 1
    assert f"already a device called {name!r}" in capsys.readouterr().err


def test_a_folder_that_exists_is_left_alone(empty_folder, capsys):
    (empty_folder / "tack-backend-acme").mkdir()
    (empty_folder / "tack-backend-acme/README.md").write_text("Mine")
    assert main(["new-backend", "acme"]) == 1
    assert "tack-backend-acme already exists" in capsys.readouterr().err
    assert files_in(empty_folder) == {"tack-backend-acme/README.md": "Mine"}


@pytest.fixture(scope="module")
def workshop(run, tmp_path_factory):
    """A folder with the untouched scaffold, and with what pip makes of it in `site`."""
    folder = tmp_path_factory.mktemp("workshop")
    run(sys.executable, "-m", "tack", "new-backend", "acme", cwd=folder)
    options = "--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--target", "site"
    run(sys.executable, "-m", "pip", "install", *options, "./tack-backend-acme", cwd=folder)
    return folder


@pytest.fixture
def tack_command(run, workshop, tmp_path):
    """Runs `tack` with a copy of the scaffold installed, in which a test may first replace some text."""
    shutil.copytree(workshop / "site", tmp_path / "site")

    def run_tack(*arguments, edit=None, status=0, **settings):
        if edit:
            name, old, new = edit
            file = tmp_path / "site/tack_backend_acme" / name
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))
        return run(sys.executable, "-m", "tack", *arguments, cwd=tmp_path, status=status, PYTHONPATH="site", **settings)

    return run_tack


def test_a_missing_compiler_is_a_missing_driver(tack_command):
    output = tack_command("conformance", "acme", status=1, CXX="no-such-compiler")
    assert "'acme' is unavailable (no driver): there is no no-such-compiler" in output


@pytest.mark.stand_in
def test_the_scaffold_passes_conformance(tack_command):
    output = tack_command("conformance", "acme", "--shard", os.environ.get("TACK_TEST_SHARD", "5/16"))
    assert re.search(r"acme:0: [1-9]\d+ passed, 0 refused, 0 failed", output) and "undeclared" not in output


@pytest.mark.stand_in
def test_the_scaffolds_own_tests_run(run, workshop):
    command = "-m", "pytest", "-k", "cache_target or a_barrier_lets and f32"
    assert " 3 passed" in run(sys.executable, *command, cwd=workshop / "tack-backend-acme", PYTHONPATH="../site")


SPELLINGS = '    "barrier":'
FAULTS = {
    "truncating_division": (
        ("dialect.py", SPELLINGS, f'    "floordiv:i32": "$a / $b",\n{SPELLINGS}'),
        # The first of these divides by zero, which x86 traps.
        ["ops.arithmetic.i32", "numbers.floor_division*"],
        r"(?s)FAILED ops\.arithmetic\.i32.*FAILED numbers\.floor_division_rounds_down_and_never_truncates.*quotient\[",
    ),
    "lost_barrier": (
        ("dialect.py", "co_await std::suspend_always{}", "(void)0"),
        ["workgroups.a_barrier*.f32"],
        r"FAILED workgroups\.a_barrier_lets_threads_exchange_through_shared_memory\.f32 .*\n.* out\[0\] is",
    ),
    "ignored_option": (
        ("__init__.py", "compiler.options()", "compiler.OPTIONS"),
        ["plugin.*"],
        "tack_cache_target ignores the option ACME_CXXFLAGS=-O0",
    ),
    "false_capability": (
        ("dialect.py", "prelude=PRELUDE", r'prelude=PRELUDE + "#define double float\n"'),
        ["numbers.no_fast_math.*"],
        "f64 may be a false capability: it is declared, but 2 of 2 runs that need it failed",
    ),
}


@pytest.mark.stand_in
@pytest.mark.parametrize("fault", FAULTS)
def test_conformance_names_the_fault(tack_command, fault):
    edit, patterns, complaint = FAULTS[fault]
    assert re.search(complaint, tack_command("conformance", "acme", *patterns, edit=edit, status=1))


@pytest.mark.stand_in
def test_a_device_option_that_is_kept_outside_the_target_is_found(tack_command):
    kept = "compiler.OPTIONS += tuple(options.values())\n    return [HostDevice"
    tack_command("--version", edit=("__init__.py", ', "options": compiler.options()', ""))
    edit = "__init__.py", 'refuse_options("acme", options)\n    return [HostDevice', kept
    output = tack_command("conformance", "acme", "plugin.*", "--option", "level=-O0", edit=edit, status=1)
    assert "tack_cache_target ignores an option that this process has set" in output


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--shard", "4/4"], "K below N"),
        (["--option", "narrow"], "NAME=VALUE"),
        (["--option", "wide=True"], "no option 'wide'"),
    ],
)
def test_bad_arguments_of_conformance_are_explained(capsys, arguments, complaint):
    with pytest.raises(SystemExit) as caught:
        sys.exit(main(["conformance", "interpreter", *arguments]))
    assert caught.value.code and complaint in capsys.readouterr().err
