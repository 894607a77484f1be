"""LAPACK's solver for positive definite systems, without the GIL, which SciPy's own wrapper holds."""

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

ctypedef void (*sposv_t)(char*, int*, int*, float*, int*, float*, int*, int*) noexcept nogil


def solve(sposv, float[:, ::1] matrix, float[::1] vector):
    """Overwrite `vector` with the solution and `matrix` with its factor. Returns whether it was positive definite.

    `sposv` is that routine's capsule in `scipy.linalg.cython_lapack`, so building this needs no SciPy.
    """
    cdef sposv_t routine = <sposv_t>PyCapsule_GetPointer(sposv, PyCapsule_GetName(sposv))
    cdef int n = vector.shape[0], one = 1, failure = 0
    cdef char lower = b"L"
    with nogil:
        routine(&lower, &n, &one, &matrix[0, 0], &n, &vector[0], &n, &failure)
    return failure == 0
