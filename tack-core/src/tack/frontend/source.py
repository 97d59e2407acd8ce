"""Finding the syntax tree of a Python function, and making sure that it is the code that Python is running."""

from __future__ import annotations

import ast
import bisect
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
            if _compiles_to(tree, code, lines):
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


def _compiles_to(tree: ast.FunctionDef | ast.Lambda, code: types.CodeType, lines: Sequence[str]) -> bool:
    if code.co_filename.startswith(_TACK_FOLDER) and code.co_name != "<lambda>":
        return True  # Tack's own functions are decorated as they are imported, and every first compile reads some.
    if any(name.startswith("@py") for name in code.co_varnames + code.co_names):
        return True  # pytest has rewritten its asserts.
    module = ast.parse(f"def enclosing({', '.join(code.co_freevars)}): pass")
    assert isinstance(module.body[0], ast.FunctionDef)
    module.body[0].body = [tree if isinstance(tree, ast.stmt) else ast.copy_location(ast.Expr(tree), tree)]
    # Python may lay a function out otherwise among its neighbours. Compiling them all is slower, but leaves no doubt.
    return _holds(module, code) or (isinstance(tree, ast.FunctionDef) and _holds("".join(lines).lstrip("\ufeff"), code))


def _holds(module: ast.Module | str, code: types.CodeType) -> bool:
    """Tell whether a module has a function that starts on the same line as some code, and does the same."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = compile(module, code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return False
    place, wanted = (code.co_name, code.co_firstlineno), _essentials(code)
    namesakes = [inner for inner in _nested_code(compiled) if (inner.co_name, inner.co_firstlineno) == place]
    return any(_essentials(inner) == wanted for inner in namesakes)


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested_code(constant)


_MANGLING = re.compile(r"\b_[^\W_]\w*?(?=__)")
#: These differ with a function's surroundings, such as which names are imports, but never with its own text.
_INCIDENTAL = frozenset({"PUSH_NULL", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "COPY_FREE_VARS"})
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)


def _essentials(code: types.CodeType) -> list[tuple[str, object]]:
    """Return what some code does, in a form that does not depend on what surrounds it."""
    kept = [instruction for instruction in dis.get_instructions(code) if instruction.opname not in _INCIDENTAL]
    offsets = [instruction.offset for instruction in kept]

    def operand(instruction: dis.Instruction) -> object:
        if instruction.opcode in _JUMPS:
            return bisect.bisect_left(offsets, instruction.argval)
        if isinstance(instruction.argval, types.CodeType):
            return _essentials(instruction.argval)
        return _MANGLING.sub("", repr(instruction.argval))

    return [(instruction.opname.replace("METHOD", "ATTR"), operand(instruction)) for instruction in kept]
