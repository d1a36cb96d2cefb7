"""Policy search by gradients."""
