extends: table2
title: The RBFDD paper's Table 2, by a protocol inferred after seeing its numbers
description: >-
  The paper does not state this protocol. It is table2 with three changes: KDD has its first 10,000
  normal rows, AEN trains with Adadelta in batches of 256, and OCSVM stops where libsvm would.
scenarios:
  mnist-0-1:
  mnist-7-1:
  fashion-t-b:
  fashion-t-s:
  kdd-satan: {first_normal_rows: 10000}
  kdd-smurf: {first_normal_rows: 10000}
  wisconsin:
detectors:
  ocsvm: {params: {libsvm_tol: 0.001}}
  aen: {params: {optimiser: adadelta, learning_rate: 1, batch_size: 256}}
  rbfdd:
  dwsvdd:

published:
  changes: [audit-inferred-adam]
  also_tried:
    the other changes to table2, which its audit lists: 83
