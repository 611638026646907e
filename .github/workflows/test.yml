name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  all:
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    timeout-minutes: 25
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y bzip2
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: git config --global --add safe.directory "$PWD" && .ci/run

  tidb:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        version: [v6.5.12, v8.5.1]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Start a cluster
        run: |
          curl --proto '=https' --tlsv1.2 -sSf https://tiup-mirrors.pingcap.com/install.sh | sh
          ~/.tiup/bin/tiup playground ${{ matrix.version }} --db 2 --tiflash 0 --without-monitor > playground.log 2>&1 &
          timeout 600 sh -c 'until mysql -h 127.0.0.1 -P 4000 -u root -e "SELECT 1"; do sleep 5; done'
      - run: go test -race -run LiveTiDB -v ./source
        env:
          LOCKTOP_TEST_TIDB_DSN: root@tcp(127.0.0.1:4000)/
      - if: failure()
        run: cat playground.log
