# cause: pause
"""One thread evicts from a cache between another's check and its read."""

from concurrent.futures import ThreadPoolExecutor

cache = {}


def lookup(key):
    if key not in cache:
        if len(cache) > 2:
            cache.clear()
        cache[key] = str(key)
    return cache[key]


def serve(offset):
    return [lookup((offset + n) % 11) for n in range(400)]


with ThreadPoolExecutor(4) as pool:
    list(pool.map(serve, range(4)))
