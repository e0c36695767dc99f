# The Python SDK, its examples and its test modules. Run from the repository's root.

PYTHON_SDK := guest-sdk/python
PYTHON_OUT := target/python
PYTHON_PROJECTS := examples/myapp-python examples/roles-python tests/guests/probe-python tests/guests/libraries-python \
  tests/guests/boto3-python
PYTHON_MODULES := $(foreach project,$(PYTHON_PROJECTS),target/modules/$(notdir $(project)).wasm)
PYTHON_TOOLS := $(PYTHON_OUT)/venv/installed
# The SDK's folder is embedded in the host, so no cache may land in it.
PYTHON := PYTHONDONTWRITEBYTECODE=1 $(PYTHON_OUT)/venv/bin/python
PYTHON_RUFF := --config $(PYTHON_SDK)/ruff.toml --no-cache $(PYTHON_SDK) $(PYTHON_PROJECTS)
PYTHON_PYTEST := $(PYTHON) -m pytest -q -p no:cacheprovider

python_sources = $(1)/pyproject.toml $(shell find $(1)/src -name '*.py' -o -name '*.wit')

.PHONY: python-modules python-test python-lint

# The black-box tests run a new project's own checks with the tools.
python-modules: $(PYTHON_MODULES) $(PYTHON_TOOLS)

target/modules/myapp-python.wasm: $(call python_sources,examples/myapp-python)
target/modules/probe-python.wasm: $(call python_sources,tests/guests/probe-python)
target/modules/roles-python.wasm: $(call python_sources,examples/roles-python)
target/modules/libraries-python.wasm: $(call python_sources,tests/guests/libraries-python)
target/modules/boto3-python.wasm: $(call python_sources,tests/guests/boto3-python)
$(PYTHON_MODULES): $(call python_sources,$(PYTHON_SDK)) | host
	@mkdir -p $(@D)
	built=$$(target/debug/trimtab build $(filter %/$(basename $(@F)),$(PYTHON_PROJECTS))) && cp "$$built" $@.$$$$ && mv $@.$$$$ $@

$(PYTHON_TOOLS): $(PYTHON_SDK)/requirements-dev.txt $(PYTHON_SDK)/src/trimtab/_build.py
	test -d $(@D) || python3 -m venv $(@D)
	$(PYTHON) -m pip install --quiet -r $< $$($(PYTHON_BUILD_SETTING) COMPONENTIZE_PY)
	@touch $@

# Prints one of the build script's constants.
PYTHON_BUILD_SETTING := PYTHONPATH=$(PYTHON_SDK)/src $(PYTHON) -c \
  'import sys, trimtab._build as build; value = getattr(build, sys.argv[1]); print(*[value] if isinstance(value, str) else value)'

# The tests import the SDK as pip installs it, from a wheel.
python-test: $(PYTHON_TOOLS)
	rm -rf $(PYTHON_OUT)/installed
	$(PYTHON) -m pip install --quiet --no-build-isolation --no-index --target $(PYTHON_OUT)/installed ./$(PYTHON_SDK)
	PYTHONPATH=$(PYTHON_OUT)/installed $(PYTHON_PYTEST) $(PYTHON_SDK)/tests
	$(PYTHON_PYTEST) examples/myapp-python
	$(PYTHON_PYTEST) examples/roles-python

# The bindings are made anew, so that the SDK is checked against today's contract.
python-lint: $(PYTHON_TOOLS)
	$(PYTHON) -m ruff format --check $(PYTHON_RUFF)
	$(PYTHON) -m ruff check $(PYTHON_RUFF)
	rm -rf $(PYTHON_OUT)/bindings
	$(PYTHON_OUT)/venv/bin/componentize-py $$($(PYTHON_BUILD_SETTING) BINDINGS) bindings $(PYTHON_OUT)/bindings
	MYPYPATH=$(PYTHON_OUT)/bindings $(PYTHON) -m mypy --config-file $(PYTHON_SDK)/mypy.ini --cache-dir $(PYTHON_OUT)/mypy \
	  $(PYTHON_SDK)/src $(PYTHON_SDK)/tests $(addsuffix /src,$(PYTHON_PROJECTS)) examples/myapp-python/tests examples/roles-python/tests
