"""Other ways to run a repro: the test runners' plugins, and the warm parents."""
