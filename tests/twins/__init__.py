"""Plain NumPy twins of the kernels, which the tests and the benchmark check against."""
