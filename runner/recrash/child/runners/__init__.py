"""What runs a repro in another way: pytest's plugins, and the warm parents."""
