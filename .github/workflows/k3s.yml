name: k3s

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  subresources:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - name: Use the npm that package.json names
        run: npm install --global "$(node --print 'require("./package.json").packageManager')"
      - run: npm run test:k3s
