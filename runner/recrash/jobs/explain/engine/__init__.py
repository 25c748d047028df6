"""The engine under every kind of cause. `docs/architecture.md` shows how its parts fit."""
