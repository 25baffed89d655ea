extends: table2
title: KDD with standardised columns
description: >-
  The paper does not say how it scaled KDD. Standardising gives the scores a long tail, and Eq. 16
  then flags fewer normal rows.
repeats: 5
scenarios:
  kdd-satan: {prepare: [standardise]}
  kdd-smurf: {prepare: [standardise]}
detectors: [ocsvm, aen, rbfdd]
