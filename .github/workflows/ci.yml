# SPDX-License-Identifier: BSD-2-Clause
# Everything is in .ci/run, so that a change can be checked in the same way on any Debian 12.
name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:12
      # The tests make namespaces and mounts, and something must reap the daemons that they start.
      options: --privileged --init --shm-size=2g
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: ~/.cache/anyverbs
          key: downloads-${{ hashFiles('scripts/**', 'tests/kernel/**') }}
      - run: .ci/run
