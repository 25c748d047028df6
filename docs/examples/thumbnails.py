"""Threads share a cache with no lock. The guide to jobs that die makes that fail on demand."""

from concurrent.futures import ThreadPoolExecutor

cache = {}


def make_room():
    if len(cache) >= 2:
        oldest = min(cache)
        del cache[oldest]


def thumbnail(number):
    make_room()
    cache[number] = number * number
    return cache[number]


def page(first):
    return [thumbnail(first + step) for step in range(12)]


with ThreadPoolExecutor(3) as pool:
    list(pool.map(page, [0, 100, 200]))
