# The types that fastrec.core.images.as_pixels returns.
from libc.stdint cimport uint8_t, uint16_t

ctypedef fused pixel_t:
    uint8_t
    uint16_t
    float
