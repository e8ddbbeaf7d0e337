version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  disable:
    - govet # make lint runs go vet itself
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way: cmd -> config -> jobs -> dispatcher.
      rules:
        config:
          files: ["${base-path}/config/**"]
          deny:
            - {pkg: github.com/weir/weir/cmd, desc: config may import only jobs and dispatcher}
        jobs:
          files: ["${base-path}/jobs/**"]
          deny:
            - {pkg: github.com/weir/weir/cmd, desc: jobs may import only dispatcher}
            - {pkg: github.com/weir/weir/config, desc: jobs may import only dispatcher}
        dispatcher:
          files: ["${base-path}/dispatcher/**"]
          deny:
            - {pkg: github.com/weir/weir/cmd, desc: dispatcher is the bottom layer}
            - {pkg: github.com/weir/weir/config, desc: dispatcher is the bottom layer}
            - {pkg: github.com/weir/weir/jobs, desc: dispatcher is the bottom layer}
        task:
          files: ["${base-path}/dispatcher/task/**", "!$test"]
          deny:
            - {pkg: github.com/weir/weir, desc: the shared vocabulary imports nothing of ours}
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Remove and printing

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/weir/weir]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
