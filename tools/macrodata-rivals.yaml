# Needs kar-kcm and pyod, and --plugin tools/kcm_plugin.py.
extends: macrodata
description: >-
  Each file gives its own training and test rows, and the training rows set the standardisation.
  Every detector has its default parameters, but for LUNAR, which trains for 10 epochs instead of
  200 to save two hours. The ensemble was developed on three quarters of these sets.
detectors:
  ensemble:
  knn:
  ebfdd:
  iforest:
  lof:
  dte:
  kcm:
  lunar: {detector: pyod.models.lunar.LUNAR, params: {n_epochs: 10}}
