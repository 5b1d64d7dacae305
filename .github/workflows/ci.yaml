name: CI
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
permissions:
  contents: read
jobs:
  # The targets of .ci/run, side by side.
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        targets: [test demo, verify]
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        cache-dependency-path: "**/go.sum"
    - run: make ${{ matrix.targets }}
    - if: failure()
      uses: actions/upload-artifact@v4
      with:
        name: logs of ${{ matrix.targets }}
        path: bin/logs
        if-no-files-found: ignore
