"""Short scripts for bug reports. Writing one imports no framework.

An op's templates are found by its name: `inputs/OP` draws them, and `BACKEND/OP` defines `run()`.
The right values come from `reference/OP`, or else from the backend's `reference`, which runs it in
float64, or else from `numpy/OP`. `bounds/OP` may replace the suite's bounds.
"""
