version: "2"
run:
  tests: true
  build-tags: [e2e]
  allow-serial-runners: true
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usetesting
  settings:
    misspell:
      mode: restricted
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # What the newest MCP revision deprecates, clients of the other four still use.
      - linters: [staticcheck]
        text: "SA1019.*SEP-257[57]"
formatters:
  enable: [gofmt]
