"""The kernels of the Radial and Elliptical Basis Function Data Descriptors (RBFDD, EBFDD)."""
