"""The kernels of RBFDD and EBFDD: how they start, learn and adapt."""
