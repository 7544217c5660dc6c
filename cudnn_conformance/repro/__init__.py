"""Short scripts for bug reports. Writing one imports no framework.

An op's templates are found by its name: `inputs/OP` draws them, and `BACKEND/OP` defines `run()`.
`numpy/OP` gives the right values where the backend has no `reference`, and `bounds/OP` may replace
the suite's bounds.
"""
