# For the few kernels whose work their caller cannot cut into chunks.
from cpython.exc cimport PyErr_CheckSignals


cdef enum:
    LONG_WORK = 1 << 18  # items that take some milliseconds, and so repay taking the GIL


cdef inline int allow_interrupt() except -1 nogil:
    """Raise KeyboardInterrupt if Ctrl-C has been pressed."""
    with gil:
        return PyErr_CheckSignals()
