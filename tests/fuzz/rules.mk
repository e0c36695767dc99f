# Fuzzing the host's parsers. Run from the repository's root. It needs a C++ compiler, for libFuzzer.

FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.rs)))
FUZZ_SECONDS ?= 30
FUZZ_DIR := $(CURDIR)/target/fuzz
# The parsers hold no unsafe code, and without a sanitizer stable Rust will do.
FUZZ_FLAGS := --fuzz-dir tests/fuzz --target-dir $(FUZZ_DIR) --dev --sanitizer none

.PHONY: fuzz fuzz-lint

# New inputs go to the first corpus that is named, so the seeds in the repository stay as they are.
fuzz: $(FUZZ_DIR)/bin/cargo-fuzz tests/fuzz/Cargo.lock
	@set -e; for target in $(FUZZ_TARGETS); do \
	  echo "fuzzing $$target for $(FUZZ_SECONDS) s"; mkdir -p $(FUZZ_DIR)/corpus/$$target; \
	  $< run $(FUZZ_FLAGS) $$target $(FUZZ_DIR)/corpus/$$target tests/fuzz/corpus/$$target -- \
	    -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1; \
	done

$(FUZZ_DIR)/bin/cargo-fuzz:
	cargo install cargo-fuzz --debug --locked --root $(FUZZ_DIR)

tests/fuzz/Cargo.lock: Cargo.lock
	cp $< $@

lint: fuzz-lint

fuzz-lint:
	cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
