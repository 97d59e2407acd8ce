name: Test
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # Set the repository's variable TACK_CORE to what pip needs to find tack-core 1.x, such as a git URL.
      - run: pip install "${TACK_CORE:?set this variable in the settings of the repository}" ".[test]"
        env:
          TACK_CORE: ${{ vars.TACK_CORE }}
      - run: pytest
