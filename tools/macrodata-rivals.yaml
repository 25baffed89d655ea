# Needs kar-kcm, and --plugin tools/kcm_plugin.py.
extends: macrodata
description: >-
  Each file gives its own training and test rows, and the training rows set the standardisation.
  Every detector has its default parameters. The ensemble was developed on three quarters of these
  sets.
detectors: [ensemble, knn, ebfdd, iforest, lof, kcm]
