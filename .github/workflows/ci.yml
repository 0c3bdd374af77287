name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Keep Node.js 24 for the package tests, as the runner has no micromamba
        run: echo "NEWEST_NODE=$(command -v node)" >> "$GITHUB_ENV"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - uses: actions/setup-go@v5
        with:
          go-version-file: scripts/test/etcd/go.mod
          cache-dependency-path: scripts/test/etcd/go.sum
      - name: Use the npm that package.json names
        run: npm install --global "$(node --print 'require("./package.json").packageManager')"
      - run: bash .ci/run
