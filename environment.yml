name: stylelab
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pip
  - pip:
      - --editable .[test]
