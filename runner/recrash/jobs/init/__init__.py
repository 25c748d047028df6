"""A new repro folder, made from a pasted bug report or as a starter."""
