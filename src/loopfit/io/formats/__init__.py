"""A reader for each kind of log. Each gives Tables."""
