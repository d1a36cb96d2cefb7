"""Results as a person reads them. `words` imports nothing heavy, since the terminal uses it too."""
