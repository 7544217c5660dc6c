"""What `watch` runs in the program. Each op has a file in `ops/`, with its `KERNELS`."""
