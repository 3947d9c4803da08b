"""The dependencies of a caller's function or object: the code, variables and attributes that its result may rest on."""

import dis
import functools
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import PACKAGE_FOLDER
from glmfit.formula.frames import library_of

#: The way to a part from a name in the formula, such as ("bent", "settings", "power").
AttributePath = tuple[Any, ...]

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
# Modules whose objects (locks, loggers, files) change by themselves and affect no result.
_IGNORED_MODULES = ("threading", "logging", "queue", "concurrent", "_io", "tqdm")
# The walk is made at every prediction, so a longer container is hashed whole, and deeper parts are not visited.
_MOST_ITEMS, _DEEPEST = 200, 12


def _is_installed(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return module in sys.builtin_module_names or file.startswith((*_INSTALLED, PACKAGE_FOLDER))


@functools.lru_cache(maxsize=256)
def read_code(code: CodeType) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """The global variables, all the names, and the texts in a function's code."""
    variables = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    names, texts, constants = set(code.co_names), set[str](), list(code.co_consts)
    for constant in constants:
        if isinstance(constant, CodeType):
            for found, inner in zip((variables, names, texts), read_code(constant)):
                found |= inner
        elif isinstance(constant, tuple | frozenset):
            constants.extend(constant)
        elif isinstance(constant, str):
            texts.add(constant)
    return frozenset(variables), frozenset(names), frozenset(texts)


def dependencies(scope: Mapping[str, Any], words: frozenset[str]) -> Iterator[tuple[AttributePath, Any]]:
    """Every object that can be reached from the scope, with its path. In a module, only the `words` are followed."""
    queue: list[tuple[AttributePath, Any, frozenset[str]]] = [((name,), value, words) for name, value in scope.items()]
    seen = set()
    for path, value, used in queue:
        yield path, value
        if (id(value), used) in seen or len(path) > _DEEPEST:
            continue
        seen.add((id(value), used))
        if is_own_function(value):
            _, names, texts = read_code(value.__code__)
            used = used | names | texts
        queue += [((*path, key), part, used) for key, part in _parts(value, used).items()]


def is_own_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and not _is_installed(value.__globals__.get("__name__"))


def _parts(value: Any, used: frozenset[str]) -> Mapping[Any, Any]:
    if isinstance(value, FunctionType):
        variables = read_code(value.__code__)[0] if is_own_function(value) else frozenset()
        parts = {name: value.__globals__[name] for name in variables if name in value.__globals__}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or ()):
            try:
                parts[name] = cell.cell_contents
            except ValueError:  # The variable was deleted.
                continue
        return parts | vars(value) | dict(enumerate(value.__defaults__ or ())) | (value.__kwdefaults__ or {})
    if isinstance(value, MethodType):
        return {"function": value.__func__, "self": value.__self__}
    if isinstance(value, functools.partial):
        return {"function": value.func, "args": value.args, "keywords": value.keywords}
    if isinstance(value, property | staticmethod | classmethod):
        return {"function": value.fget if isinstance(value, property) else value.__func__}
    if isinstance(value, ModuleType):
        return {} if _is_installed(value.__name__) else {name: vars(value)[name] for name in used & vars(value).keys()}
    if isinstance(value, type):
        own = [kind for kind in reversed(value.__mro__) if not _is_installed(kind.__module__)]
        return {k: v for kind in own for k, v in vars(kind).items() if k == "__call__" or not k.startswith("__")}
    if isinstance(value, dict | list | tuple):
        if len(value) > _MOST_ITEMS:
            return {}
        return value if isinstance(value, dict) else dict(enumerate(value))
    if isinstance(value, pd.DataFrame):
        return {name: value[name] for name in used if name in value.columns}
    if isinstance(value, np.ndarray | pd.Series | pd.Index) or library_of(value) in _IGNORED_MODULES:
        return {}
    slots = {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}
    attributes = slots | dict(getattr(value, "__dict__", {}))
    return attributes if _is_installed(type(value).__module__) else attributes | {"class": type(value)}


def digest(value: Any) -> Any:
    """A value that differs once the object has changed. Its attributes and items get digests of their own."""
    if isinstance(value, FunctionType):
        return value.__code__
    if isinstance(value, pd.Series):
        return digest(value.index), digest(value.to_numpy())
    if isinstance(value, np.ndarray | pd.Index):
        array = np.asarray(value)
        return hash(repr(array.tolist()) if array.dtype == object else array.tobytes())
    if isinstance(value, dict | list | tuple):
        return len(value) if len(value) <= _MOST_ITEMS else hash(repr(value))
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if pd.api.types.is_scalar(value) or isinstance(value, np.ufunc | range):
        return repr(value)
    return type(value).__name__, getattr(value, "__name__", None) if callable(value) else None
