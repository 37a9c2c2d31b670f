"""Passing a large named tuple of arrays to kernels as one address.

numba passes a tuple as all its members, and an array as seven words or more. For a whole run's state that makes each
call from Python slow, and each function that takes it slow to compile. A kernel reads a reference's fields as it would
the tuple's.
"""

import hashlib
import struct
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox
from numba.np.arrayobj import populate_array

_Tuple = TypeVar("_Tuple")
_FEWEST_FIELDS = 7  # a smaller tuple stays one, which can also be indexed and unpacked
_WORD = ir.IntType(64)


class _ReferenceType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:16]}")


class _Reference:
    def __init__(self, value: Any) -> None:
        self._value = value  # keeps the arrays alive
        self._numba_type_ = _type_of(value)
        self._words = np.array(_words(value), np.int64)
        self.address = self._words.ctypes.data


def _is_large(value: Any) -> bool:
    return len(getattr(value, "_fields", ())) >= _FEWEST_FIELDS


def by_reference(value: _Tuple) -> _Tuple:
    """Return what to give a kernel for a tuple of arrays, numbers and such tuples. Keep it while the kernel may run."""
    return cast(_Tuple, _Reference(value)) if _is_large(value) else value


_array_types: dict[Any, Any] = {}


@cache
def _reference_type(name: str, fields: tuple[tuple[str, Any], ...]) -> Any:
    return _ReferenceType(name, dict(fields))


def _type_of(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        key = value.dtype, value.ndim, value.flags.c_contiguous, value.flags.f_contiguous, value.flags.writeable
        return _array_types.get(key) or _array_types.setdefault(key, numba.typeof(value))
    if _is_large(value):
        return _reference_type(type(value).__name__, tuple(zip(value._fields, map(_type_of, value), strict=True)))
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(list(map(_type_of, value)), type(value))
    return types.float64 if isinstance(value, float) else types.int64


def _words(value: Any) -> list[int]:
    if isinstance(value, np.ndarray):
        return [value.__array_interface__["data"][0], *value.shape, *value.strides]
    if isinstance(value, tuple):
        return [word for member in value for word in _words(member)]
    return [struct.unpack("q", struct.pack("d", value))[0] if isinstance(value, float) else int(value)]


def _size(kind: Any) -> int:
    if isinstance(kind, types.Array):
        return int(1 + 2 * kind.ndim)
    members = kind.fields.values() if isinstance(kind, _ReferenceType) else kind
    return sum(map(_size, members)) if isinstance(kind, _ReferenceType | types.BaseTuple) else 1


def _load(context: Any, builder: Any, kind: Any, words: Any, at: int) -> Any:
    def word(offset: int, as_type: Any = _WORD) -> Any:
        loaded = builder.load(builder.bitcast(builder.gep(words, [_WORD(at + offset)]), as_type.as_pointer()))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
        return loaded

    if isinstance(kind, _ReferenceType):
        return builder.gep(words, [_WORD(at)])
    if isinstance(kind, types.BaseTuple):
        starts = np.cumsum([at, *map(_size, kind)]).tolist()
        return context.make_tuple(
            builder, kind, [_load(context, builder, k, words, starts[n]) for n, k in enumerate(kind)]
        )
    if not isinstance(kind, types.Array):
        return word(0, context.get_value_type(kind))
    array, sizes = context.make_array(kind)(context, builder), [word(1 + k) for k in range(2 * kind.ndim)]
    shape, strides = (cgutils.pack_array(builder, each, _WORD) for each in (sizes[: kind.ndim], sizes[kind.ndim :]))
    item_size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    populate_array(array, word(0, array.data.type), shape, strides, item_size, None)
    return array._getvalue()


@register_model(_ReferenceType)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _ReferenceType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.fields.get(name)


@lower_getattr_generic(_ReferenceType)  # type: ignore[untyped-decorator]
def _load_field(context: Any, builder: Any, kind: Any, words: Any, name: str) -> Any:
    before = list(kind.fields.values())[: list(kind.fields).index(name)]
    return _load(context, builder, kind.fields[name], words, sum(map(_size, before)))


@unbox(_ReferenceType)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, reference: Any, boxing: Any) -> Any:
    address = boxing.pyapi.object_getattr_string(reference, "address")
    words = boxing.builder.bitcast(boxing.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    boxing.pyapi.decref(address)
    return NativeValue(words)
