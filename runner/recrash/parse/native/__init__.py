"""Readers of what native code, debuggers and operating systems report about a crash."""
