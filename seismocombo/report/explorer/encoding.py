"""Packing an array of ln values into a short string, which `decodeArray` in explorer.js unpacks."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_MISSING = np.iinfo(np.int16).min


def encode_array(values: ArrayLike, step: float, smooth_axes: tuple[int, ...] = ()) -> dict[str, Any]:
    """Round `values` to multiples of `step`, and compress their differences along each of `smooth_axes`.

    A value that is not finite, or exceeds 32,767 steps, is decoded as NaN.
    """
    steps = np.rint(np.asarray(values, float) / step)
    integers = np.where(np.abs(steps) < -_MISSING, steps, _MISSING).astype(np.int16)
    for axis in smooth_axes:
        # Differences wrap around in 16 bits, as do the sums that restore them.
        integers = np.diff(integers, axis=axis, prepend=np.int16(0))
    # Zigzag coding makes the high bytes of small negative numbers zero. They are stored after the low bytes.
    zigzag = ((integers << 1) ^ (integers >> 15)).astype("<u2", order="C").reshape(-1)
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    compressed = compressor.compress(zigzag.view(np.uint8).reshape(-1, 2).T.tobytes()) + compressor.flush()
    return {
        "shape": integers.shape,
        "step": step,
        "smoothAxes": smooth_axes,
        "data": base64.b64encode(compressed).decode(),
    }
