"""What the support-vector detectors share: kernels, the solver and its inner loops."""
