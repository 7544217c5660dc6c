"""For each op: the kernels to wrap, how to read a call of one, and how to recompute it."""
