"""General kernels, each usable alone: SMC weights, flat forests, Hough accumulation and mean-shift."""
