"""QEMU guests, for what the machine that runs the tests cannot show. See docs/internals/guests.md."""
