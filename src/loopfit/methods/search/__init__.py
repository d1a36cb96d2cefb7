"""Policy search by returns alone."""
