"""Runs the built programs against real runtimes and the real kernel. See docs/internals/testing.md."""
