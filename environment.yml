# conda env create -f environment.yml && conda activate occbench
name: occbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - numpy
  - scipy
  - scikit-learn
  - pandas
  - pytorch-cpu  # pytorch-gpu for --device cuda
  - torchvision
  - numba
  - joblib
  - pyyaml
  - tabulate
  - matplotlib-base
  - make
  - pip
  - pip:
      - --editable .[dev]
