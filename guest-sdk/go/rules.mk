# The Go SDK, its example and its test modules. Run from the repository's root.

GO_SDK := guest-sdk/go
GO_PROJECTS := examples/myapp-go tests/guests/probe-go tests/guests/libraries-go
GO_MODULES := $(foreach project,$(GO_PROJECTS),target/modules/$(notdir $(project)).wasm)
# `trimtab build` trims paths too, so all of these share one build cache.
GO_TRIMMED := GOFLAGS="$$(go env GOFLAGS) -trimpath"

go_sources = $(shell find $(1) -name target -prune -o \( -name '*.go' -o -name go.mod \) ! -name '*_test.go' -print)
go_in_each = set -e; for dir in $(GO_SDK) $(GO_PROJECTS); do echo "$$dir: $(1)"; (cd $$dir && $(GO_TRIMMED) $(1)); done

.PHONY: go-modules go-test go-lint

go-modules: $(GO_MODULES)

target/modules/myapp-go.wasm: $(call go_sources,examples/myapp-go)
target/modules/probe-go.wasm: $(call go_sources,tests/guests/probe-go)
target/modules/libraries-go.wasm: $(call go_sources,tests/guests/libraries-go)
$(GO_MODULES): $(call go_sources,$(GO_SDK)) wit/controller.wit | host
	@mkdir -p $(@D)
	built=$$(target/debug/trimtab build $(filter %/$(basename $(@F)),$(GO_PROJECTS))) && cp "$$built" $@.$$$$ && mv $@.$$$$ $@

go-test:
	@$(call go_in_each,go test ./...)

# Vetted twice, because the SDK has code that only Wasm builds and code that only tests build.
go-lint:
	@unformatted=$$(gofmt -s -l $(GO_SDK) $(GO_PROJECTS)) && test -z "$$unformatted" || { echo "run gofmt -s -w on: $$unformatted"; exit 1; }
	@$(call go_in_each,go mod tidy -diff)
	@$(call go_in_each,go vet ./...)
	@$(call go_in_each,GOOS=wasip1 GOARCH=wasm go vet ./...)
