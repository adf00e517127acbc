name: stylelab
channels:
  - conda-forge
dependencies:
  - python>=3.11
  # From conda-forge, so that the solver picks a Python that torch has been built for.
  - pytorch>=2.9
  - torchvision>=0.24
  - pip
  - pip:
      - --editable .[test]
