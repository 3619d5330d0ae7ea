"""Solve a system through LAPACK, and take a Fourier transform."""

import numpy as np

matrix = np.array([[3.0, 1.0], [1.0, 2.0]])
np.testing.assert_allclose(np.linalg.solve(matrix, [9.0, 8.0]), [2, 3])
np.testing.assert_allclose(np.fft.fft([1, 0, -1, 0]), [0, 2, 0, 2], atol=1e-12)
blas = np.show_config("dicts")["Build Dependencies"]["blas"]
assert blas["found"], "built without a BLAS"
print(f"numpy {np.__version__} solves with {blas['name']}")
