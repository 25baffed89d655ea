extends: main.yaml
title: What each part adds
detectors:
  ours:
  $\sigma = 0$: {detector: denoiser, params: {noise: 0}}
  narrow: {detector: denoiser, params: {width: 2}}
