"""Importing a library without the parts of it that we never run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


class _Name:
    """A function or a class, whose module is imported when it is first used."""

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name

    def _real(self) -> Any:
        _withdraw(self._module)
        return getattr(import_module(self._module), self._name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._real()(*arguments, **keywords)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self._real())


class _Module(ModuleType):
    def __getattr__(self, name: str) -> _Name:
        if name.startswith("_"):
            raise AttributeError(name)
        return _Name(self.__name__, name)


def _withdraw(module: str) -> None:
    if isinstance(sys.modules.get(module), _Module):
        del sys.modules[module]


@contextmanager
def deferred(*modules: str) -> Iterator[None]:
    """Inside the block, importing one of `modules` is put off until one of its names is used.

    Those names must be functions or classes, and can only be called or given to `isinstance`.
    """
    for name in modules:
        sys.modules.setdefault(name, _Module(name))
    try:
        yield
    finally:
        for name in modules:
            _withdraw(name)
