# cmd/bench is a module of its own, so that weir's peers stay out of go.mod.
MODULES := . $(patsubst %/go.mod,%,$(wildcard cmd/*/go.mod))
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
BUILD := CGO_ENABLED=0 go build -trimpath
# Built here, because the linter refuses code for a newer Go than the one that built it.
LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

.PHONY: build test servers lint vet linter soak endurance bench dist

build:
	$(BUILD) -o bin/weir ./cmd/weir

# make test ARGS=-race
# The tests mostly wait for servers, so more packages run at once than a small machine has cores.
test: servers
	set -e; for module in $(MODULES); do go -C $$module test -p 4 $(ARGS) ./...; done

# Few tests need the second line's programs, so the rest run without them.
servers:
	@.ci/install redis-server postgres
	-@.ci/install pgbouncer chromium valkey-server weed

# On a cold cache these compile everything, and the tools spend less of that time collecting.
lint vet linter: export GOGC = 300
lint: vet linter
	set -e; for module in $(MODULES); do (cd $$module && $(LINT) run ./...); done

vet:
	set -e; for module in $(MODULES); do go -C $$module vet ./...; done

linter:
	$(LINT) version

# make soak ARGS="-seed 7"
soak:
	@.ci/install redis-server valkey-server
	go test ./cmd/faulttest -run UnderFaults -count 1 -timeout 30m -v -soak 200 $(ARGS)

endurance:
	@.ci/install redis-server
	go test ./cmd/faulttest -run MixedLoad -count 1 -timeout 0 -v -endure 30m $(ARGS)

bench:
	@.ci/install redis-server postgres
	go -C cmd/bench run . $(ARGS)

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		$(BUILD) -ldflags='-s -w' -o dist/weir-$$GOOS-$$GOARCH$$(go env GOEXE) ./cmd/weir; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) weir-* > SHA256SUMS
