# cause: pause clock_delay cpu_load
"""A test asserts that a fixed amount of work is done in time."""

import time

began, used = time.perf_counter(), time.process_time()
while time.process_time() - used < 0.04:
    pass
assert time.perf_counter() - began < 0.12, "missed the frame"
