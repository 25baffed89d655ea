extends: table2
title: The mean ranks of the paper's three detectors
description: >-
  The paper prints mean ranks of 1.857, 2.140 and 2.285, which sum to more than three detectors'
  ranks can. The published ones below are computed from its own figures.
detectors: [ocsvm, aen, rbfdd]
