"""Parents that have done the slow part of starting, and fork for each attempt."""
