extends: table2
title: AEN with Adadelta and batches of 256, on the images
description: >-
  The paper names no optimiser. Its authors' later code follows a Keras tutorial on images, and other
  code that follows it has these settings. table2-inferred has them on the other data sets too.
scenarios: [mnist-0-1, mnist-7-1, fashion-t-b, fashion-t-s]
detectors:
  ocsvm:
  aen: {params: {optimiser: adadelta, learning_rate: 1, batch_size: 256}}
  rbfdd:
