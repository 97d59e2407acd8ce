"""Finding the syntax tree of a Python function, and making sure that it is the code that Python is running."""

from __future__ import annotations

import ast
import copy
import dis
import functools
import inspect
import os
import re
import sys
import tokenize
import types
import warnings
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tack.frontend import syntax
from tack.frontend.definition import Definition
from tack.ir import CompileError, Location


@dataclass(frozen=True)
class Source:
    """The syntax tree of one function, numbered by the lines of its file."""

    file: str
    lines: Sequence[str]
    tree: ast.FunctionDef
    local_names: frozenset[str]

    @functools.cached_property
    def reads(self) -> Counter[str]:
        """How many places read each name."""
        return syntax.reads(self.tree.body)

    def locate(self, node: ast.expr | ast.stmt, caller: Location | None) -> Location:
        """Return the span of a node's first line."""
        text = self.lines[node.lineno - 1].rstrip()
        start, end = node.col_offset, node.end_col_offset if node.end_lineno == node.lineno else None
        if not text.isascii():  # The parser counts bytes.
            start, end = len(text.encode()[:start].decode()), len(text.encode()[:end].decode())
        return Location(self.file, node.lineno, start, end or len(text), self.tree.name, text, caller)


_TACK_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_SOURCES: weakref.WeakKeyDictionary[Definition, Source] = weakref.WeakKeyDictionary()


def source_of(definition: Definition) -> Source:
    """Return a function's source, or raise CompileError if it cannot be had."""
    if definition not in _SOURCES:
        _SOURCES[definition] = _find(definition)
    return _SOURCES[definition]


def _find(definition: Definition) -> Source:
    code = definition.py_func.__code__
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise CompileError(f"'{code.co_name}' ({code.co_filename}:{code.co_firstlineno}) is async", hint="use 'def'")
    for lines in [definition.file_lines] if definition.file_lines else _unfiled_texts(code):
        for tree in _candidates(lines, code):
            if _compiles_to(tree, code):
                _mangle_attributes(tree, code)
                names = frozenset(code.co_varnames + code.co_cellvars)
                return Source(code.co_filename, lines, _as_def(tree), names)
    if definition.file_lines:
        raise CompileError(
            f"{code.co_filename}:{code.co_firstlineno}: the source of '{code.co_name}' has changed since Python ran it",
            hint="reload its module, or start Python again",
        )
    raise CompileError(
        f"the source of '{code.co_name}' is not available: Python read it from {code.co_filename}",
        hint="define it in a file, in IPython or in a notebook",
    )


def _unfiled_texts(code: types.CodeType) -> Iterator[list[str]]:
    """Yield the texts that may hold a function from `python -c` or from a REPL that keeps no source."""
    if code.co_filename == "<string>":
        yield from (argument.splitlines(keepends=True) for argument in sys.orig_argv if "\n" in argument)
    readline = sys.modules.get("readline")
    if code.co_filename == "<stdin>" and readline:
        count = readline.get_current_history_length()
        history = [f"{readline.get_history_item(number + 1)}\n" for number in range(count)]
        starts = [number for number, line in enumerate(history) if line.startswith(("@", f"def {code.co_name}"))]
        yield from (history[start:] for start in reversed(starts))


def _candidates(lines: list[str], code: types.CodeType) -> Sequence[ast.FunctionDef | ast.Lambda]:
    first = code.co_firstlineno
    try:
        if code.co_name == "<lambda>":
            nodes = ast.walk(_parse("".join(lines)))
            return [node for node in nodes if isinstance(node, ast.Lambda) and node.lineno == first]
        block = "".join(inspect.getblock(lines[first - 1 :])).removeprefix("\ufeff")
        # An indented function parses as the body of an `if`, which keeps its columns and its strings as they are.
        opening = "\n" * (first - 2) + "if True:\n" if block[:1].isspace() else "\n" * (first - 1)
        nodes = ast.walk(_parse(opening + block))
    except (SyntaxError, tokenize.TokenError):
        return []
    return [node for node in nodes if isinstance(node, ast.FunctionDef)][:1]


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Python has warned about this text already.
        return ast.parse(text)


def _mangle_attributes(tree: ast.AST, code: types.CodeType) -> None:
    """Spell `self.__x` in a method as Python has: `self._Class__x`."""
    spellings = {_MANGLING.sub("", name, 1): name for inner in (code, *_nested_code(code)) for name in inner.co_names}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr.startswith("__"):
            node.attr = spellings.get(node.attr, node.attr)


def _as_def(tree: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    if isinstance(tree, ast.FunctionDef):
        return tree
    return _def("<lambda>", tree.args, [ast.copy_location(ast.Return(tree.body), tree.body)], tree)


def _def(name: str, arguments: ast.arguments, body: list[ast.stmt], like: ast.AST) -> ast.FunctionDef:
    function = copy.copy(_template())
    function.name, function.args, function.body = name, arguments, body
    return ast.copy_location(function, like)


@functools.cache
def _template() -> ast.FunctionDef:
    """Parse an empty function, since the fields of one differ between versions of Python."""
    function = ast.parse("def _(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    return function


def _compiles_to(tree: ast.FunctionDef | ast.Lambda, code: types.CodeType) -> bool:
    if code.co_filename.startswith(_TACK_FOLDER) and code.co_name != "<lambda>":
        return True  # Tack's own functions are decorated as they are imported, and every first compile reads some.
    if any(name.startswith("@py") for name in code.co_varnames + code.co_names):
        return True  # pytest has rewritten its asserts.
    module = ast.parse(f"def enclosing({', '.join(code.co_freevars)}): pass")
    assert isinstance(module.body[0], ast.FunctionDef)
    module.body[0].body = [tree if isinstance(tree, ast.stmt) else ast.copy_location(ast.Expr(tree), tree)]
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = compile(module, code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return False
    wanted = _essentials(code)
    return any(inner.co_name == code.co_name and _essentials(inner) == wanted for inner in _nested_code(compiled))


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested_code(constant)


_VARIABLES = frozenset(dis.haslocal + dis.hasfree)
_MANGLING = re.compile(r"\b_[^\W_]\w*?(?=__)")


def _essentials(code: types.CodeType) -> set[tuple[object, ...]]:
    """Return the names, constants and operators of some code.

    The bytecode itself will not do: it depends on what surrounds a function, such as which names are imports.
    """
    found: set[tuple[object, ...]] = set()
    for instruction in dis.get_instructions(code):
        column = instruction.positions and instruction.positions.col_offset
        if instruction.opcode in dis.hasname or instruction.opcode in _VARIABLES:
            is_attribute = instruction.opname.endswith(("ATTR", "METHOD"))
            found.add((_MANGLING.sub("", repr(instruction.argval)), None if is_attribute else column))
        elif isinstance(instruction.argval, int | float | tuple) and instruction.opname.endswith(("CONST", "INT")):
            found.add((repr(instruction.argval), column))
        elif instruction.opname.startswith(("BINARY_OP", "COMPARE_OP", "UNARY")):
            found.add((instruction.opname, instruction.argrepr, column))
    return found
