name: stylelab
channels:
  - conda-forge
dependencies:
  - python>=3.12,<3.16  # conda-forge has a new Python months before torch is built for it.
  - pip
  - pip:
      - --editable .[test]
