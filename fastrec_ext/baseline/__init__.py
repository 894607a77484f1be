"""Kernels built for any processor."""
