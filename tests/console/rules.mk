# The web console, in a real browser. Run from the repository's root.

CONSOLE_TESTS := tests/console
CONSOLE_INSTALLED := $(CONSOLE_TESTS)/node_modules/.trimtab-installed

.PHONY: console-test console-lint

$(CONSOLE_INSTALLED): $(CONSOLE_TESTS)/package.json $(CONSOLE_TESTS)/package-lock.json
	cd $(CONSOLE_TESTS) && $(TS_NPM) ci
	@touch $@

# CI runs `test` and `lint` side by side after `tools`, and they must not both install.
tools: $(CONSOLE_INSTALLED)

test: console-test

console-test: host rust-modules tools
	cd $(CONSOLE_TESTS) && npm test

lint: console-lint

console-lint: $(CONSOLE_INSTALLED)
	cd $(CONSOLE_TESTS) && node_modules/.bin/biome ci --error-on-warnings . ../../host/src/console/assets
	cd $(CONSOLE_TESTS) && node_modules/.bin/tsc -p .
