"""Estimating what a controller will earn."""
