# conda env create -f environment.yml && conda activate occbench
name: occbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - numpy>=2.0.2,<3
  - scipy>=1.15,<2
  - scikit-learn>=1.6,<2
  - pandas>=2.2.2,<4
  - pytorch-cpu>=2.6,<3  # pytorch-gpu for --device cuda
  - torchvision>=0.24,<1
  - numba>=0.61,<1
  - joblib>=1.5,<2
  - lazy-loader>=0.4,<1
  - pyyaml>=6,<7
  - tabulate>=0.9,<1
  - matplotlib-base>=3.9,<4
  - make
  - pip
  - pip:
      - --editable .[dev]
