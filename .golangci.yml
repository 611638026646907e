version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # A failed write to the terminal has nowhere to be reported.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      mode: restricted
  exclusions:
    rules:
      # What is only read, or only scratch, loses nothing when it fails to close.
      - linters: [errcheck]
        source: 'defer [\w.]+\.(Close|RemoveAll)\('
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
