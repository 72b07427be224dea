"""Heddle: generated, checked matrix-multiply kernels for AMD GPUs and NVIDIA Hopper."""

from heddle._matmul import matmul
from heddle._native import version as __version__

__all__ = ["__version__", "matmul"]
