"""Learning to act as someone else does."""
