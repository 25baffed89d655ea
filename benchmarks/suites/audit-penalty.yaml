extends: table2
title: RBFDD with its penalty counted once per row
description: >-
  Table 2 counts the penalty once per batch of 32 rows. Once per row, as in the authors' later
  code, is the same as 32 times beta and lambda.
repeats: 3
detectors:
  rbfdd:
    scenarios:
      mnist-0-1: {beta: 0.32, lam: 0.32}
      mnist-7-1: {beta: 16, lam: 16}
      fashion-t-b: {beta: 0.32, lam: 0.32}
      fashion-t-s: {beta: 1.6, lam: 1.6}
      kdd-satan: {beta: 3.2, lam: 16}
      kdd-smurf: {beta: 16, lam: 3.2}
      wisconsin: {beta: 1.6, lam: 0.32}
