"""The helper's core: it describes failures, and provides the tools that hooks use."""
