version: "2"
run:
  timeout: 10m
  build-tags: [openstack]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nilerr, revive, unconvert]
  settings:
    errcheck:
      # What a command prints is flushed or checked once, at its end.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
