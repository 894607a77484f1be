# A hash table from grid cells to numbers. A cell is known by a 64-bit hash of its coordinates alone:
# among a million cells, the chance that any two are confused is 3e-8.
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc
from libc.string cimport memcpy

from fastrec_ext.hashing cimport scramble


ctypedef struct CellEntry:
    uint64_t key  # zero where the entry is free
    int64_t value

ctypedef struct CellTable:
    CellEntry* entries  # the owner frees these
    size_t mask
    Py_ssize_t room


cdef inline int open_table(CellTable* table, Py_ssize_t room) except -1:
    """Make an empty table that can hold `room` cells."""
    cdef size_t size = 2
    while size <= <size_t>(room + room // 2):
        size *= 2
    table.entries, table.mask, table.room = <CellEntry*>calloc(size, sizeof(CellEntry)), size - 1, room
    if table.entries == NULL:
        raise MemoryError()
    return 0


cdef inline uint64_t extend_key(uint64_t key, double coordinate) noexcept nogil:
    cdef uint64_t bits
    if coordinate == 0:
        coordinate = 0  # -0.0 has other bits
    memcpy(&bits, &coordinate, sizeof(double))
    return scramble(key ^ bits)


cdef inline int64_t set_default(CellTable* table, uint64_t key, int64_t value) noexcept nogil:
    """The cell's number. A new cell gets `value`, and keeps it if there is room."""
    key = key or 1
    cdef size_t slot = key & table.mask
    while table.entries[slot].key:
        if table.entries[slot].key == key:
            return table.entries[slot].value
        slot = (slot + 1) & table.mask
    if table.room:
        table.room -= 1
        table.entries[slot].key, table.entries[slot].value = key, value
    return value
