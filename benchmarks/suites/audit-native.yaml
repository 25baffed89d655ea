extends: table2
title: OCSVM with its own boundary
description: >-
  The paper gives Eq. 16 for RBFDD alone, so OCSVM might have kept its own boundary.
threshold: native
detectors: [ocsvm]
