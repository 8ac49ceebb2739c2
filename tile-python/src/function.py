"""Makes a kernel's Python function and, if PyTorch is installed, its custom operator."""

import ast
from collections.abc import Callable
from importlib.util import find_spec
from textwrap import indent
from types import ModuleType
from typing import Any, Protocol

# A real function has a signature and a docstring, and torch.compile can trace it.
TEMPLATE = """
def bind(_tile_kernel, _tile_operator, _tile_is_compiling):
{stub}
        (_tile_operator if _tile_is_compiling() else _tile_kernel)({arguments})
    return {name}
"""


class Array(Protocol):
    """Anything that speaks DLPack."""

    def __dlpack_device__(self) -> Any: ...


def define(module: ModuleType, stub: str, types: list[str], kernel: Any) -> Callable[..., None]:
    """`types` has each parameter's, as an operator's schema spells it."""
    (declared,) = ast.parse(stub).body
    assert isinstance(declared, ast.FunctionDef)
    name, parameters = declared.name, [parameter.arg for parameter in declared.args.args]
    is_compiling: Callable[[], bool] = bool
    if find_spec("torch"):
        import torch

        typed = list(zip(types, parameters, strict=True))
        kernel.operator = torch.library.custom_op(
            f"{module.__name__.partition('.')[0]}::{name}",
            lambda *arguments: kernel.launch(*arguments),
            mutates_args=[parameter for kind, parameter in typed if "!" in kind],
            schema=f"({', '.join(map(' '.join, typed))}) -> ()",
        )
        is_compiling = torch.compiler.is_dynamo_compiling

    vars(module).update(Any=Any, Array=Array)
    source = TEMPLATE.format(stub=indent(stub, "    "), arguments=", ".join(parameters), name=name)
    scope: dict[str, Any] = {}
    exec(compile(source, f"<{module.__name__}.{name}>", "exec"), vars(module), scope)  # noqa: S102 - `#[kernel]` wrote it
    function: Callable[..., None] = scope["bind"](kernel, kernel.operator, is_compiling)
    function.__qualname__ = name
    return function
