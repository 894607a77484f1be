"""The same values, laid out in memory in the ways that callers really pass them."""

import numpy as np
from hypothesis import strategies as st


def reversed_strides(array):
    return np.flip(np.flip(array).copy())


def every_other(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def other_byte_order(array):
    return array.astype(array.dtype.newbyteorder())


layouts = st.sampled_from(
    [np.array, np.asfortranarray, reversed_strides, every_other, read_only, unaligned, other_byte_order]
)
