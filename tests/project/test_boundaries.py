"""The rules between the core and the backends that import-linter cannot see, as they concern names and not modules."""

import ast
from pathlib import Path

from .pages import DEVICE_TYPES, FOLDERS


def nodes(folder):
    for path in sorted(folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path.relative_to(folder), node


def is_private(name):
    is_of_named_tuples = name in ("_asdict", "_fields", "_make", "_replace")
    return name.startswith("_") and not name.endswith("__") and not is_of_named_tuples


def defined_names(folder):
    names = set()
    for _, node in nodes(folder):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                names.add(name)
    return names


def names_taken(node):
    """The names that a node imports from `tack`, or reads as attributes."""
    match node:
        case ast.ImportFrom(module=str(module)) if module.split(".")[0] == "tack":
            return [*module.split("."), *(alias.name for alias in node.names)]
        case ast.Import():
            return [part for alias in node.names if alias.name.startswith("tack.") for part in alias.name.split(".")]
        case ast.Attribute(attr=name, ctx=ast.Load()):
            return [name]
    return []


def private_uses(backend, core_names):
    foreign = core_names - defined_names(backend)
    return [
        f"{path}:{node.lineno}: {name}"
        for path, node in nodes(backend)
        for name in names_taken(node)
        if is_private(name) and (name in foreign or not isinstance(node, ast.Attribute))
    ]


def test_backends_use_no_private_name_of_the_core(root):
    core_names = defined_names(root / "tack-core/src")
    backends = [folder / "src" for name, folder in FOLDERS.items() if name != "tack-core"]
    backends += root.glob("tack-core/src/tack/scaffold/*/src")
    assert len(backends) == len(FOLDERS)
    assert [use for backend in backends for use in private_uses(backend, core_names)] == []


def test_a_private_name_is_found(tmp_path):
    (tmp_path / "bad.py").write_text("from tack.ir import _a\nimport tack._b\ndevice._c\nself._d = 1\nself._d\n")
    assert private_uses(tmp_path, {"_c", "_d"}) == ["bad.py:1: _a", "bad.py:2: _b", "bad.py:3: _c"]


def test_the_core_names_no_backend_but_the_default(root):
    named = {
        (path, node.value)
        for path, node in nodes(root / "tack-core/src/tack")
        if isinstance(node, ast.Constant) and node.value in DEVICE_TYPES - {"interpreter"}
    }
    assert named == {(Path("runtime/devices.py"), "cpu")}
