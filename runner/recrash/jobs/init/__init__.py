"""Makes a new repro folder, from a pasted bug report or as a starter."""
