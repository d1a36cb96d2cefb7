"""Plants fitted to a log, and where they hold."""
