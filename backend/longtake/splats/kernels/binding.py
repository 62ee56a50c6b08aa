"""Handing plain functions to a compiler, so that maths is written once for Numba and Triton."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any


@dataclass(frozen=True)
class Binder:
    """Both compilers refuse to call a function that they have not been given, so a copy gets globals that they have."""

    jit: Callable[[Callable], Any]
    constant: Callable[[Any], Any] = lambda value: value  # wraps each global but functions, modules and named tuples
    compiled: dict[Callable, Any] = field(default_factory=dict)

    def copy(self, function: Callable) -> Callable:
        (tree,) = ast.parse(inspect.getsource(function)).body
        assert isinstance(tree, ast.FunctionDef)
        tree.decorator_list.clear()
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & function.__globals__.keys()
        scope = {name: self._bound(function.__globals__[name]) for name in names} | {"__name__": function.__module__}
        copy = FunctionType(function.__code__, scope, argdefs=function.__defaults__)
        copy.__annotations__ = function.__annotations__
        return copy

    def _bound(self, value: Any) -> Any:
        if not inspect.isfunction(value):
            return value if inspect.ismodule(value) or hasattr(value, "_fields") else self.constant(value)
        if value not in self.compiled:
            self.compiled[value] = self.jit(self.copy(value))
        return self.compiled[value]
