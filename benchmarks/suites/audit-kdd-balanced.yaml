extends: table2
title: KDD with as many anomalous test rows as normal ones
description: >-
  Normal test rows outnumber satan's twelve to one, and smurf's outnumber them fourteen to one, yet
  the paper's figures for the two are alike. Equal classes would do that.
metric: balanced_macro_f1
scenarios: [kdd-satan, kdd-smurf]
detectors: [ocsvm, aen, rbfdd]
