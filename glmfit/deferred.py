"""Modules that are imported on first use, so that `import glmfit` and a first fit load only what they need."""

import importlib
from typing import Any


class Deferred:
    """Stands for a module. Type checkers get the real one, under `TYPE_CHECKING`."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self._module), name)
