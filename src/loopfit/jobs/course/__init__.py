"""Running methods on a plant within a budget of steps: what `train` and `imitate` share."""
