"""Loads the harness into pytest. See docs/internals/testing.md."""

import pytest

pytest.register_assert_rewrite("harness")
pytest_plugins = [
    "harness.cmocka",
    "harness.fixtures",
    "harness.hook",
    "harness.interpreters",
    "harness.continuous",
    "harness.profiles",
    "harness.samples",
    "harness.sanitizers",
    "harness.selection",
    "harness.summary",
    "harness.viewers",
]
