"""The claims of the five papers, each put to a test."""
