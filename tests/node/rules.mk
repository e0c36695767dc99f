# The stand-in for a node. Run from the repository's root.

NODE_GO := cd tests/node && GOFLAGS="$$(go env GOFLAGS) -trimpath" go

.PHONY: node-lint

tools: target/tools/bin/node-stand-in

target/tools/bin/node-stand-in: $(wildcard tests/node/*.go) tests/node/go.mod
	$(NODE_GO) build -o '$(CURDIR)/$@' .

lint: node-lint

node-lint:
	@unformatted=$$(gofmt -s -l tests/node) && test -z "$$unformatted" || { echo "run gofmt -s -w on: $$unformatted"; exit 1; }
	$(NODE_GO) mod tidy -diff
	$(NODE_GO) vet ./...
