version: "2"
run:
  timeout: 10m
  allow-serial-runners: true
  build-tags: [apidiff, openstack, real]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nilerr, revive, unconvert]
  settings:
    errcheck:
      # What a command prints is flushed or checked once, at its end.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocritic:
      disable-all: true
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/test/layout/rules.go
          failOn: all
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
