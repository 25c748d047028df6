"""The helper's own parts: describing failures, and what it hands to hooks."""
