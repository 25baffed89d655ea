extends: table2-inferred
title: AEN with Adam and batches of 32, on the three tables
description: >-
  The tutorial that suggests Adadelta is for images. On the tables, this is table2's optimiser, which
  the authors' later code has.
scenarios: [kdd-satan, kdd-smurf, wisconsin]
detectors:
  ocsvm:
  aen: {params: {optimiser: adam, learning_rate: 0.001, batch_size: 32}}
  rbfdd:
