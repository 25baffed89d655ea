extends: main.yaml
title: With few training rows
sweep: {train_rows: [10, 30, 100]}
