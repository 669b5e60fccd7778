"""Shapes and tensor memory, which ITT does not carry, from a dispatch mode."""

from __future__ import annotations

import functools
import time
import weakref
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from _janus_hook import core

# The agent's table of attributes is bounded, and kernels need room in it too.
_MAX_SIGNATURES = 16_384

_signatures: dict[tuple[Any, ...], int] = {}
_storages: dict[int, weakref.ref[Any]] = {}
_memory_of = functools.lru_cache(maxsize=None)(core.TensorMemory)


class TensorWatch(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, *, shapes: bool, memory: bool) -> None:
        if not hasattr(TorchDispatchMode, "ignore_compile_internals"):
            raise RuntimeError("a dispatch mode would switch torch.compile off")
        super().__init__()
        self._shapes = shapes
        self._memory = memory

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(
        self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        schema = getattr(operator, "_schema", None)
        if schema is not None:
            attrs = _signature(arguments) if self._shapes else 0
            core.redispatch(core.label(schema.name), attrs)
        result = operator(*arguments, **(keywords or {}))
        if self._memory:
            for each in result if isinstance(result, (tuple, list)) else [result]:
                _follow_storage(each)
        return result


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not value.is_nested


def _signature(arguments: Any) -> int:
    key = tuple((each.shape, each.dtype) if _is_tensor(each) else None for each in arguments)
    try:
        attrs = _signatures.get(key)
    except TypeError:  # Symbolic sizes, while a graph is being traced.
        return 0
    if attrs is None:
        if len(_signatures) >= _MAX_SIGNATURES:
            core.notice(f"Only the first {_MAX_SIGNATURES:,} distinct sets of shapes were kept.")
            return 0
        attrs = _signatures[key] = core.attributes(
            shapes=str([list(each[0]) if each else [] for each in key]),
            types=str([str(each[1]).rpartition(".")[2] if each else "" for each in key]),
        )
    return attrs


def _follow_storage(tensor: Any) -> None:
    # A subclass, a sparse tensor or a meta tensor has no memory of its own.
    if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or tensor.is_meta:
        return
    storage = tensor.untyped_storage()
    key, size_bytes = id(storage), storage.nbytes()
    if key in _storages or not size_bytes:
        return
    try:
        address = storage.data_ptr()
    except RuntimeError:  # A lazy or functional tensor.
        return
    memory = _memory_of(str(tensor.device))
    memory.change(time.monotonic_ns(), size_bytes, address)

    def freed(_: object) -> None:
        del _storages[key]
        memory.change(time.monotonic_ns(), -size_bytes, address)

    _storages[key] = weakref.ref(storage, freed)
