"""Codecs, which convert each type of value in a model file to JSON and back.

The schema always determines a value's Python type; the file never does.
"""

import base64
import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seismocombo.core.arrays import Floats

# Without a limit, a small compressed array could exhaust memory when it is decoded.
_MAX_ARRAY_SIZE = 100_000_000
_DTYPES = {"float32": "<f4", "float64": "<f8"}
_REQUIRED = object()


class UnknownTagError(Exception):
    """The file has a `tag` that this release does not define, so a later release wrote it."""


@dataclass(frozen=True)
class Codec:
    """A pair of functions that `encode` a value as JSON types and `decode` it.

    As a key of a record, it may have a `default` for files without the key, and the name of the
    `attribute` that holds the value, if that differs from the key.
    """

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]
    default: Any = _REQUIRED
    attribute: str | None = None

    def with_attribute(self, attribute: str) -> "Codec":
        """Return the codec for a key whose value the object holds under the name `attribute`."""
        return replace(self, attribute=attribute)

    def with_default(self, default: Any) -> "Codec":
        """Return the codec for a key that takes `default` in earlier files of this format that lack it."""
        return replace(self, default=default)

    def decode_key(self, stored: Mapping[str, Any], key: str) -> Any:
        """Decode `stored[key]`. An absent key gives the default, or raises `KeyError` if there is none."""
        return self.decode(stored[key]) if key in stored or self.default is _REQUIRED else self.default


def _encode_array(values: Floats) -> dict[str, Any]:
    """Compress `values`, as float32 if that is lossless and otherwise as float64."""
    with np.errstate(over="ignore"):
        dtype = "float32" if np.array_equal(values.astype("<f4"), values, equal_nan=True) else "float64"
    stored = np.ascontiguousarray(values, _DTYPES[dtype]).reshape(-1)
    # Byte shuffle: all first bytes, then all second bytes. Signs and exponents then compress well.
    byte_planes = stored.view(np.uint8).reshape(-1, stored.itemsize).T
    content = base64.b64encode(zlib.compress(byte_planes.tobytes(), 1)).decode()
    return {"shape": list(values.shape), "dtype": dtype, "zlib": content}


def _decode_array(array: Mapping[str, Any]) -> Floats:
    """Decode the JSON object `array` to float64, decompressing no more than its `shape` implies."""
    dtype, value_count = np.dtype(_DTYPES[array["dtype"]]), math.prod(map(int, array["shape"]))
    if not 0 <= value_count <= _MAX_ARRAY_SIZE:
        raise ValueError(f"an array of {value_count} values")
    content = zlib.decompressobj().decompress(
        base64.b64decode(array["zlib"]), value_count * dtype.itemsize + 1
    )
    byte_planes = np.frombuffer(content, np.uint8).reshape(dtype.itemsize, value_count)
    return byte_planes.T.copy().view(dtype).astype(np.float64).reshape(array["shape"])


ARRAY = Codec(_encode_array, _decode_array)
INDICES = Codec(_encode_array, lambda array: _decode_array(array).astype(np.intp))
NUMBER = Codec(float, float)
TEXT = Codec(str, str)


def create_optional_codec(codec: Codec) -> Codec:
    """Create a codec that passes None through, and uses `codec` for any other value."""
    return Codec(
        lambda value: None if value is None else codec.encode(value),
        lambda value: None if value is None else codec.decode(value),
    )


def create_list_codec(codec: Codec) -> Codec:
    """Create a codec for a tuple whose items use `codec`."""
    return Codec(lambda items: list(map(codec.encode, items)), lambda items: tuple(map(codec.decode, items)))


def create_mapping_codec(codec: Codec) -> Codec:
    """Create a codec for a dict with string keys whose values use `codec`."""
    return Codec(
        lambda items: {name: codec.encode(item) for name, item in items.items()},
        lambda items: {name: codec.decode(item) for name, item in items.items()},
    )


def create_record_codec(constructor: Callable[..., Any], **codecs_by_key: Codec) -> Codec:
    """Create a codec for an object that is stored as one JSON key for each of `codecs_by_key`.

    `constructor` receives the decoded values as positional arguments, in the order of the keys.
    """

    def decode(stored: Mapping[str, Any]) -> Any:
        return constructor(*(codec.decode_key(stored, key) for key, codec in codecs_by_key.items()))

    return Codec(
        lambda value: {
            key: codec.encode(getattr(value, codec.attribute or key)) for key, codec in codecs_by_key.items()
        },
        decode,
    )


def create_union_codec(codecs_by_tag: Mapping[str, Codec]) -> Codec:
    """Create a codec for one of several record types, which its `tag` selects from `codecs_by_tag`."""

    def decode(stored: Mapping[str, Any]) -> Any:
        if stored["tag"] not in codecs_by_tag:
            raise UnknownTagError(stored["tag"])
        return codecs_by_tag[stored["tag"]].decode(stored)

    return Codec(lambda value: {"tag": value.tag, **codecs_by_tag[value.tag].encode(value)}, decode)
