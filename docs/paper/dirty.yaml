extends: main.yaml
title: With anomalies among the training rows
sweep: {contamination: [0, 0.05, 0.1, 0.2]}
