# The TypeScript SDK and its guests. Run from the repository's root.

TS_SDK := guest-sdk/js
TS_GUESTS := examples/myapp-ts tests/guests/probe-ts
TS_TOOLS := $(CURDIR)/$(TS_SDK)/node_modules/.bin
TS_NPM := npm --prefer-offline --no-audit --no-fund --loglevel=error
# `trimtab build` reads this stamp too, and so does not install again.
TS_STAMP := node_modules/.trimtab-installed
TS_INSTALLED := $(addsuffix /$(TS_STAMP),$(TS_SDK) $(TS_GUESTS))
TS_SDK_FILES := $(shell find $(TS_SDK)/bin $(TS_SDK)/src $(TS_SDK)/wit ! -type d) $(TS_SDK)/$(TS_STAMP)

.PHONY: ts-modules ts-test ts-lint

ts-modules: target/modules/myapp-ts.wasm target/modules/probe-ts.wasm

$(TS_INSTALLED): %/$(TS_STAMP): %/package.json %/package-lock.json
	cd $* && $(TS_NPM) ci
	@touch $@

define TS_MODULE
target/modules/$(notdir $(1)).wasm: $(wildcard $(1)/src/*) $(1)/$(TS_STAMP) $(TS_SDK_FILES) | host
	@mkdir -p target/modules
	built=$$$$(target/debug/trimtab build $(1)) && cp "$$$$built" $$@.new && mv $$@.new $$@
endef
$(foreach guest,$(TS_GUESTS),$(eval $(call TS_MODULE,$(guest))))

ts-test: $(TS_INSTALLED)
	cd $(TS_SDK) && npm test
	cd examples/myapp-ts && npm test

ts-lint: $(TS_INSTALLED)
	cd $(TS_SDK) && $(TS_TOOLS)/biome ci --error-on-warnings . $(addprefix ../../,$(TS_GUESTS))
	for project in $(TS_SDK) $(TS_GUESTS); do $(TS_TOOLS)/tsc -p $$project || exit; done
