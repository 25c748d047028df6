"""Gives each repro its verdict, and finds what has changed against its history."""
