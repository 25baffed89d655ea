extends: deep-svdd
title: KDE by scikit-learn's tree
description: >-
  The authors used scikit-learn's KernelDensity, whose tree loses small densities to rounding. The
  bandwidth is the point of their grid that is nearest to the likeliest.
repeats: 1
detectors:
  kde:
    detector: sklearn.neighbors.KernelDensity
    params: {bandwidth: 0.353553}
