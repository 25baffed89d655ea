extends: goad
title: GOAD with affine transformations and exact centres
description: >-
  The paper speaks of affine transformations, but its code draws linear ones.
repeats: 5
detectors:
  goad: {params: {form: affine}}
