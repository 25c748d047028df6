"""The things about an attempt's surroundings that can be pinned or stressed."""

from recrash.factors.catalogue import (
    ALLOCATOR,
    BY_NAME,
    CLOCK,
    CLOCK_DELAY,
    FACTORS,
    HASH_SEED,
    OVERLAP,
    PAUSE,
    RANDOM_SEED,
    TEST_ORDER,
)
from recrash.factors.factor import Factor
from recrash.factors.surroundings import allows_warm, surroundings_for

__all__ = [
    "ALLOCATOR",
    "BY_NAME",
    "CLOCK",
    "CLOCK_DELAY",
    "FACTORS",
    "HASH_SEED",
    "OVERLAP",
    "PAUSE",
    "RANDOM_SEED",
    "TEST_ORDER",
    "Factor",
    "allows_warm",
    "surroundings_for",
]
