"""The outside world: log files, Gymnasium, and the user's own code."""
