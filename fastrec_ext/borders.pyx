"""A piece of an image, with a border where it reaches beyond."""

from libc.stdint cimport int64_t, uint8_t, uint16_t

ctypedef fused pixel_t:
    uint8_t
    uint16_t
    float
    double

ctypedef fused out_t:
    float
    double


def cut_out(
    const pixel_t[:, :] grey, Py_ssize_t left, const int64_t[::1] down, const int64_t[::1] across, double level,
    double beyond, out_t[:, ::1] out,
):
    """out[y, x] = grey[down[y], across[x]] - level, or `beyond` where an index is -1.

    Within the image, across[x] is left + x.
    """
    cdef Py_ssize_t n = out.shape[1], first = 0, stop = 0, x, y
    cdef const pixel_t* row
    cdef out_t* line
    if grey.strides[1] == sizeof(pixel_t):
        first = min(max(-left, 0), n)
        stop = max(min(grey.shape[1] - left, n), first)
    with nogil:
        for y in range(out.shape[0]):
            line = &out[y, 0]
            if down[y] < 0:
                for x in range(n):
                    line[x] = <out_t>beyond
                continue
            row = &grey[down[y], 0]
            for x in range(first, stop):
                line[x] = <out_t>(row[left + x] - level)
            for x in range(first):
                line[x] = <out_t>(beyond if across[x] < 0 else grey[down[y], across[x]] - level)
            for x in range(stop, n):
                line[x] = <out_t>(beyond if across[x] < 0 else grey[down[y], across[x]] - level)
