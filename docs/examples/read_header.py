"""Hands a null pointer to a C function. The guide to native crashes reads its stacks."""

import ctypes

libc = ctypes.CDLL(None)


def read_version(header):
    return libc.atoi(header.get("version"))


print(read_version({"name": b"weights"}))
