"""The nonparametric off-policy policy gradient."""
