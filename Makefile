# The tools module would raise the product's dependency versions in a workspace build.
export GOWORK := off
export CGO_ENABLED ?= 0
export GOFLAGS += -trimpath

.PHONY: build demo test test-all test-live test-peers lint generate fuzz clean

build: ## put every binary in bin/
	go build -ldflags='-s -w' -o bin/ ./cmd/...

demo: build ## fix a bug in a small project, with a scripted model
	go run ./internal/scripted/demo bin/cinch

test: ## the tests that need only Go and git
	go test ./...

test-all: ## also those that need bubblewrap, Landlock and ripgrep, under the race detector
	CGO_ENABLED=1 go test -race -tags all ./...

test-live: build ## a real model on llama.cpp's server; see docs/contributing.md
	tools/live/run

test-peers: build ## the MCP client on others' servers, and the conformance suite; see docs/mcp.md
	go build -o .cache/conformance-client ./host/mcpclient/conformance
	tools/peers/run install
	tools/peers/run

lint: .cache/golangci-lint .cache/actionlint ## actionlint also runs shellcheck, if that is installed
	go vet ./...
	.cache/golangci-lint run
	.cache/actionlint clients/cloud/cinch.yml

generate: ## rewrite the tool snapshots and docs/tools.md
	go test ./e2e -run TestToolDefinitions -update

FUZZTIME ?= 20s
fuzz: ## run every fuzz target, for FUZZTIME each
	@grep -roE --include='*_test.go' --exclude-dir=.cache --exclude-dir=testdata '^func Fuzz[A-Za-z0-9_]*' . | sort | while IFS=': ' read -r file _ target; do \
		(set -x; go test -tags all "$$(dirname "$$file")" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x) || exit; \
	done

clean:
	rm -rf bin .cache

.cache/golangci-lint: tools/go.mod tools/go.sum
	go -C tools build -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

.cache/actionlint: tools/go.mod tools/go.sum
	go -C tools build -o ../$@ github.com/rhysd/actionlint/cmd/actionlint
