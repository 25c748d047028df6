"""The things about an attempt's surroundings that can be pinned or stressed."""

from recrash.factors.catalogue import (
    ALLOCATOR,
    BUSY_PORT,
    BY_NAME,
    CLOCK,
    CLOCK_DELAY,
    ENTROPY_SEED,
    FACTORS,
    GC,
    HASH_SEED,
    OVERLAP,
    PARALLEL_TEST,
    PAUSE,
    RANDOM_SEED,
    TEST_ORDER,
    TIME_SCALE,
)
from recrash.factors.factor import Factor
from recrash.factors.surroundings import allows_warm, surroundings_for

__all__ = [
    "ALLOCATOR",
    "BUSY_PORT",
    "BY_NAME",
    "CLOCK",
    "CLOCK_DELAY",
    "ENTROPY_SEED",
    "FACTORS",
    "GC",
    "HASH_SEED",
    "OVERLAP",
    "PARALLEL_TEST",
    "PAUSE",
    "RANDOM_SEED",
    "TEST_ORDER",
    "TIME_SCALE",
    "Factor",
    "allows_warm",
    "surroundings_for",
]
