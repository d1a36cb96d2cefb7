"""A controller for hardware, in single precision."""
