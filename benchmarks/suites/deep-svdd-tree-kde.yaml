extends: deep-svdd
title: KDE by scikit-learn's tree
description: >-
  The authors used scikit-learn's KernelDensity, whose tree loses small densities to rounding. The
  bandwidth is the point of their grid that is nearest to the likeliest. It is slow, so this
  has the two digits with the lowest published figures.
scenarios: [digit-2, digit-5]
detectors:
  kde:
    detector: sklearn.neighbors.KernelDensity
    params: {bandwidth: 0.353553}
