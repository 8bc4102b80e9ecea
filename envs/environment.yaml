# From the top of the checkout: conda env create -f envs/environment.yaml
name: fastrates
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pip
  # Snakemake is not on conda-forge. Paths are relative to this file.
  - pip:
      - --constraint pins.txt
      - ..
