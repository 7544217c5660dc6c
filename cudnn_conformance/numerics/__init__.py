"""Fills, trials, rounding and comparison. It knows no op."""
