# Needs kar-kcm and pyod, and --plugin tools/kcm_plugin.py.
extends: dirty  # For its list of sets.
title: The MacrOData sets that the ensemble was not developed on
description: >-
  Every fourth of the 200 sets, in order of name, with all of their training rows. Every detector
  has its default parameters, but for LUNAR, which trains for 10 epochs instead of 200 to save time.
sweep: {}
max_train_rows:
detectors:
  ensemble:
  knn:
  ebfdd:
  iforest:
  lof:
  kcm:
  dte:
  lunar: {detector: pyod.models.lunar.LUNAR, params: {n_epochs: 10}}
