"""General kernels, each usable alone: SMC weights, flat forests, Hough accumulation and mean-shift."""

from fastrec.primitives import smc

__all__ = ["smc"]
