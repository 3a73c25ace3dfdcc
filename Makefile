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

lint: .cache/golangci-lint
	go vet ./...
	.cache/golangci-lint run

generate: ## rewrite the tool snapshots and docs/tools.md
	go test ./e2e -run TestToolDefinitions -update

FUZZTIME ?= 20s
fuzz:
	go test ./servers/fs/patch -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME)
	go test ./servers/fs/text -run '^$$' -fuzz FuzzReplace -fuzztime $(FUZZTIME)
	go test ./servers/terminal/shell -run '^$$' -fuzz FuzzAnalyze -fuzztime $(FUZZTIME)
	go test ./servers/search -run '^$$' -fuzz FuzzGlob -fuzztime $(FUZZTIME)
	go test ./servers/search/match -run '^$$' -fuzz FuzzMatch -fuzztime $(FUZZTIME)
	go test ./servers/search/model2vec -run '^$$' -fuzz FuzzLoad -fuzztime $(FUZZTIME)
	go test ./servers/search/semantic -run '^$$' -fuzz FuzzWords -fuzztime $(FUZZTIME)
	go test ./servers/search/symbols -run '^$$' -fuzz FuzzScan -fuzztime $(FUZZTIME)
	go test ./host/model/wire -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME)
	go test ./host/model/wire -run '^$$' -fuzz FuzzSchema -fuzztime $(FUZZTIME)
	go test ./host/prompt -run '^$$' -fuzz FuzzMentions -fuzztime $(FUZZTIME)
	go test ./internal/workspace -run '^$$' -fuzz FuzzIgnoreRules -fuzztime $(FUZZTIME)

clean:
	rm -rf bin .cache

.cache/golangci-lint: tools/go.mod tools/go.sum
	go -C tools build -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
