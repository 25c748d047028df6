# cython: boundscheck=False, wraparound=False, language_level=3
# Planted bugs. A comment on the faulty line gives the name of the function that has it.
from libc.stdlib cimport free, malloc


def unchecked_view(int count):
    cdef unsigned char[::1] view = bytearray(count * 8 - 1)
    cdef int at
    for at in range(count * 9):
        view[at] = 255  # unchecked_view


def freed_too_soon(int count):
    cdef volatile double *weights = <double *>malloc(count * sizeof(double))
    free(<void *>weights)
    weights[1] = 0.5  # freed_too_soon
