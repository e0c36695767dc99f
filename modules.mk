# The Rust guests: the SDK, the examples and the tests' modules. Run from the repository's root.

GUEST_TARGET := wasm32-wasip2
GUEST_CARGO := CARGO_TARGET_DIR='$(CURDIR)/target/guests' cargo
GUESTS := --manifest-path examples/Cargo.toml --workspace --config examples/.cargo/config.toml

.PHONY: rust-modules rust-guest-target rust-guest-test rust-guest-lint

# Leaves target/modules/NAME.wasm for each guest. A running host may be watching those files, so
# one is replaced only when it has changed, and in one step. Cargo's report names the modules,
# because its output folder also holds those of guests that are gone.
rust-modules: rust-guest-target
	@mkdir -p target/modules
	@set -e; \
	report=$$($(GUEST_CARGO) build $(GUESTS) --release --target $(GUEST_TARGET) --message-format=json-render-diagnostics); \
	for file in $$(printf '%s\n' "$$report" | sed -n 's|.*/\([A-Za-z0-9_]*\.wasm\)".*|\1|p'); do \
	  built=target/guests/$(GUEST_TARGET)/release/$$file; \
	  module=target/modules/$$(echo $$file | tr _ -); \
	  cmp -s $$built $$module || { cp $$built $$module.$$$$ && mv $$module.$$$$ $$module && echo $$module; }; \
	done

rust-guest-target:
	@test -d "$$(rustc --print target-libdir --target $(GUEST_TARGET))" || rustup target add $(GUEST_TARGET)

rust-guest-test:
	$(GUEST_CARGO) test $(GUESTS)

# Twice, because the SDK has code that only Wasm builds and code that only tests build.
rust-guest-lint: rust-guest-target
	cargo fmt --manifest-path examples/Cargo.toml --all --check
	$(GUEST_CARGO) clippy $(GUESTS) --all-targets -- -D warnings
	$(GUEST_CARGO) clippy $(GUESTS) --target $(GUEST_TARGET) -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(GUEST_CARGO) doc $(GUESTS) --no-deps
