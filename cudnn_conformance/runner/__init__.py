"""A test from end to end: retries, culprits, shrinking and soaking."""
