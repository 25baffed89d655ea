extends: table2
title: AEN with batches of 256
description: The paper gives no batch size for AEN either, and larger batches also train it less.
repeats: 3
detectors:
  aen: {params: {batch_size: 256}}
