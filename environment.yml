name: stylelab
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.15  # conda-forge has a new Python months before torch is built for it.
  - pip
  - pip:
      - --editable .[test]
