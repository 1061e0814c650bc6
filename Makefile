GO ?= go
TESTFLAGS ?=
LINT_VERSION := v2.12.2
GOLANGCI_LINT ?= $(CURDIR)/.cache/golangci-lint-$(LINT_VERSION)/golangci-lint

.PHONY: build test test-race test-openstack test-openstack-real lint lint-scripts apidiff cluster simulate faults bench dist clean

build: ## bin/novasched
	$(GO) build -o bin/novasched ./cmd/novasched

# Profile-guided optimisation would compile every package a second time, for a program that the tests do not run.
test: ## every test; real NATS servers on loopback
	$(GO) test -pgo=off -timeout 20m $(TESTFLAGS) ./...

test-race: ## the packages that run goroutines of their own, under the race detector; needs a C compiler
	$(GO) test -race -timeout 20m $(TESTFLAGS) ./cmd ./worker/web/console ./worker/openstack ./worker/publisher ./worker/router \
		./messages/client ./worker ./worker/internal/journal ./test/e2e

test-openstack: ## an OpenStack lab in a Debian of its own, as root; DEBIAN=bookworm|trixie|testing; NOVA=false leaves out nova-scheduler's scenarios
	$(GO) test -tags openstack -count=1 -timeout 60m $(TESTFLAGS) ./test/openstack -nova=$(or $(NOVA),true)

test-openstack-real: ## the lab with Nova's libvirt driver, Neutron's server and PCI devices in Placement
	$(GO) test -tags openstack,real -count=1 -timeout 60m -run Real $(TESTFLAGS) ./test/openstack -nova=$(or $(NOVA),true)

lint: $(GOLANGCI_LINT) ## golangci-lint, on the example module too
	$(GOLANGCI_LINT) run ./...
	$(GOLANGCI_LINT) run docs/examples/plugin/*.go

lint-scripts: ## Python, shell and JavaScript; needs what .ci/install installs
	git ls-files '*.py' | xargs /usr/bin/python3 -m mypy --strict --ignore-missing-imports --allow-subclassing-any --cache-dir /dev/null
	git ls-files '*.py' | xargs /usr/bin/python3 -m pyflakes
	git ls-files '*.sh' .ci/run .ci/install 'docs/deploy/debian/p*' | xargs shellcheck
	git ls-files '*.js' '*.mjs' | xargs .ci/node_modules/.bin/eslint --config .ci/eslint.config.mjs

$(GOLANGCI_LINT):
	GOFLAGS=-race=false GOBIN=$(dir $@) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

apidiff: ## fail if a Go name that the manual promises has changed since the release
	test/release/apidiff.sh

cluster: ## three NATS servers and three workers on loopback, until Ctrl-C; CELLS=4 for cells behind routers
	$(GO) run ./test/cluster -cells $(or $(CELLS),0)

simulate: ## 100,000 seeds of the simulation
	GOGC=400 $(GO) test ./worker/internal/core -run 'Simulation$$' -v -timeout 2h -sim-seeds 100000

faults: ## 200 kills, pauses and partitions of real processes under load, and a pause of over two minutes
	$(GO) test ./test/faults -run 'Faults|LateTries' -v -timeout 2h -faults 200 -timed -pause 130s

bench: ## every figure of docs/performance.md; needs Debian's python3-nova
	$(GO) run ./test/bench $(BENCHFLAGS)

dist: ## an archive, a Debian package and an OCI image for each architecture, in dist/
	docs/deploy/dist.sh

clean:
	rm -rf bin dist .cache
