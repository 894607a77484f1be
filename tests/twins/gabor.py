"""A Gabor bank by plain convolution with its kernels."""

import numpy as np


def transform(image, kernels):
    """(n_filters, h, w) complex128: the image, reflected at its border, convolved with each kernel."""
    responses = []
    for kernel in kernels:
        radius = len(kernel) // 2
        padded = np.pad(np.asarray(image, float), radius, "symmetric")
        circular = np.fft.ifft2(np.fft.fft2(padded) * np.fft.fft2(kernel, padded.shape))
        responses.append(circular[2 * radius :, 2 * radius :])
    return np.array(responses)
