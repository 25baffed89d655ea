extends: table2
title: RBFDD updated after every row
description: The paper's equations are for one row at a time, and it names no batch size.
repeats: 3
detectors:
  rbfdd: {params: {batch_size: 1}}
