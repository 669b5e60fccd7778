"""An operator's arguments, read from attributes that may hold anything."""

import math
from dataclasses import dataclass
from typing import Any

import msgspec

from janusmon.model.entities import Attributes
from janusmon.model.hardware.peaks import Precision

_TYPES: dict[str, tuple[int, Precision | None]] = {
    name: (size_bytes, precision)
    for names, size_bytes, precision in (
        ("double,float64", 8, Precision.FP64),
        ("float,float32", 4, Precision.FP32),
        ("half,float16,bfloat16", 2, Precision.FP16),
        ("float8,signed char,int8", 1, Precision.FP8),
        ("long int,long,int64", 8, None),
        ("int,int32", 4, None),
        ("short int,short,int16", 2, None),
        ("bool,unsigned char,uint8", 1, None),
    )
    for name in names.split(",")
}
_MAX_ELEMENTS = 1 << 48
_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Operand:
    sizes: tuple[int, ...]
    strides: tuple[int, ...] | None
    item_bytes: int | None
    precision: Precision | None

    @property
    def elements(self) -> int:
        return math.prod(self.sizes)

    @property
    def stored(self) -> int:
        """How many elements are read: a dimension with a stride of 0 is read once."""
        steps = self.strides or self.sizes
        return math.prod(size for size, step in zip(self.sizes, steps, strict=True) if step)


class Inputs:
    """Asking for what was not recorded raises LookupError."""

    def __init__(self, attrs: Attributes) -> None:
        self._shapes, self._strides, self._types, self._values = (
            _listed(attrs.get(key)) for key in ("shapes", "strides", "types", "values")
        )

    def tensor(self, at: int) -> Operand:
        sizes = _counts(self._shapes[at])
        if not sizes or math.prod(sizes) > _MAX_ELEMENTS:
            raise LookupError(at)
        strides = _counts(self._strides[at]) if at < len(self._strides) else None
        named = str(self._types[at]).lower() if at < len(self._types) else ""
        named = named.removeprefix("c10::").removeprefix("torch.").partition("_")[0]
        strides = strides if strides and len(strides) == len(sizes) else None
        return Operand(sizes, strides, *_TYPES.get(named, (None, None)))

    @property
    def tensors(self) -> list[Operand]:
        """Those with a dimension, and not in a list."""
        found = []
        for at in range(len(self._shapes)):
            try:
                found.append(self.tensor(at))
            except LookupError:
                continue
        return found

    def numbers(self, at: int) -> tuple[int, ...]:
        """A number, a boolean or a list of them."""
        value = self._values[at]
        if isinstance(value, str):
            value = _decoded(value.lower())
        found = _counts(value if isinstance(value, list) else [value])
        if not found:
            raise LookupError(at)
        return found

    @property
    def text(self) -> str:
        """As `[8x64] [64x16]`, without the biases and scales that go with larger tensors."""
        tensors = [each for each in self.tensors if len(each.sizes) > 1] or self.tensors
        shown = [f"[{'x'.join(map(str, each.sizes))}]" for each in tensors[:_SHOWN]]
        return " ".join(shown + ["..."] * (len(tensors) > _SHOWN))


def _decoded(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None


def _listed(value: object) -> list[Any]:
    # Earlier recordings hold lists of types as Python prints them.
    value = _decoded(value.replace("'", '"')) if isinstance(value, str) else value
    return list(value) if isinstance(value, list | tuple) else []


def _counts(value: object) -> tuple[int, ...] | None:
    if isinstance(value, list | tuple) and all(isinstance(n, int) and n >= 0 for n in value):
        return tuple(map(int, value))
    return None
