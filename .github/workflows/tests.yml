name: tests
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  tox:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", envs: "lint,types,layers,py311-tf_oldest" }
          - { python: "3.12", envs: py312-onednn_on }
          - { python: "3.13", envs: py313-onednn_off-tf_newest }
          - { python: "3.12", envs: "jax,litert,opencv,openvino,torch" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install tox
      - run: tox -e "$ENVS"
        env:
          ENVS: ${{ matrix.envs }}
