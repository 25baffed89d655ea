title: Public sensor logs
description: >-
  Each log trains on an earlier part and tests a later one, and every detector has its defaults.
  Read the table by family: in the ranks and tests across scenarios, SKAB's 34 runs, Tennessee
  Eastman's 21 faults and JumpStarter's 20 services outvote the rest.
repeats: 1
threshold: 0.05
metric: roc_auc
scenarios: [
  tep-01, tep-02, tep-03, tep-04, tep-05, tep-06, tep-07, tep-08, tep-09, tep-10, tep-11, tep-12,
  tep-13, tep-14, tep-15, tep-16, tep-17, tep-18, tep-19, tep-20, tep-21,
  skab-valve1-0, skab-valve1-1, skab-valve1-2, skab-valve1-3, skab-valve1-4, skab-valve1-5,
  skab-valve1-6, skab-valve1-7, skab-valve1-8, skab-valve1-9, skab-valve1-10, skab-valve1-11,
  skab-valve1-12, skab-valve1-13, skab-valve1-14, skab-valve1-15, skab-valve2-0, skab-valve2-1,
  skab-valve2-2, skab-valve2-3, skab-other-1, skab-other-2, skab-other-3, skab-other-4,
  skab-other-5, skab-other-6, skab-other-7, skab-other-8, skab-other-9, skab-other-10,
  skab-other-11, skab-other-12, skab-other-13, skab-other-14,
  batadal-2016, batadal-2017,
  nab-ambient_temperature_system_failure, nab-cpu_utilization_asg_misconfiguration,
  nab-ec2_request_latency_system_failure, nab-machine_temperature_system_failure, nab-nyc_taxi,
  nab-rogue_agent_key_hold, nab-rogue_agent_key_updown,
  occupancy,
  jumpstarter-2-0, jumpstarter-2-2, jumpstarter-2-4, jumpstarter-2-6, jumpstarter-2-8,
  jumpstarter-2-10, jumpstarter-2-12, jumpstarter-2-14, jumpstarter-2-16, jumpstarter-2-18,
  jumpstarter-3-0, jumpstarter-3-2, jumpstarter-3-4, jumpstarter-3-6, jumpstarter-3-8,
  jumpstarter-3-10, jumpstarter-3-12, jumpstarter-3-14, jumpstarter-3-16, jumpstarter-3-18
]
families:
  Tennessee Eastman: "tep-*"
  SKAB: "skab-*"
  BATADAL: "batadal-*"
  NAB: "nab-*"
  Occupancy: occupancy
  JumpStarter 2: "jumpstarter-2-*"
  JumpStarter 3: "jumpstarter-3-*"
detectors:
  chi-square: {developed_on: "*", held_back: "nab-art_*"}
  pca:
  pca row by row: {detector: pca, prepare: [standardise]}
  knn:
  ensemble:
  iforest:
  rbfdd:
