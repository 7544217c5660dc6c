"""The commands behind docs/measurements.md."""
