# Each target installs what it needs in .venv, so Python 3.11 or later and make are enough. `make help` lists them.

PYTHON ?= python3
VENV ?= .venv
DEVICE ?= cpu
TACK_TEST_DEVICES ?= cpu,interpreter,interpreter/grid
TOOLCHAINS ?= .toolchains
ARGS ?=

BIN := $(VENV)/bin
BACKENDS := $(wildcard tack-backend-* examples/tack-backend-*)
DISTRIBUTIONS := tack-core $(BACKENDS)
WITH_TOOLCHAINS := if [ -f $(TOOLCHAINS)/env ]; then . $(TOOLCHAINS)/env; fi;
PYTEST := -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal
EXAMPLE_DEVICES := mesh,webgpu
SHARED_CHECKS := tests/conformance tests/gpu tests/project/test_scaffold.py
export TOOLCHAINS

.PHONY: help demo test test-vulkan test-examples test-stand-ins matrix lint lint-workflows format \
	manual bench toolchains dist clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1	/p' Makefile | expand -t 16

demo: $(VENV)/examples.installed $(if $(filter-out cpu,$(DEVICE)),$(VENV)/test.installed) ## Run a simulation beside NumPy, and draw it in out/
	$(BIN)/python examples/reaction_diffusion.py --device $(DEVICE) $(ARGS)

test: $(VENV)/test.installed ## Run the tests on TACK_TEST_DEVICES; ARGS go to pytest
	$(WITH_TOOLCHAINS) TACK_TEST_DEVICES=$(TACK_TEST_DEVICES) $(BIN)/python $(PYTEST) $(ARGS)

test-vulkan: ## Test the vulkan device under the validation layer; TACK_TEST_SHARD=0/4 takes a sample
	TACK_VULKAN_VALIDATE=1 $(MAKE) test TACK_TEST_DEVICES=vulkan \
		ARGS="--stand-ins tack-backend-vulkan tests/gpu tests/conformance/test_devices.py tests/graphs/test_random_graphs.py $(ARGS)"

test-examples: ## Test the example backends on their own devices
	$(MAKE) test TACK_TEST_DEVICES=$(EXAMPLE_DEVICES) ARGS="--stand-ins $(filter examples/%,$(BACKENDS)) $(ARGS)"

test-stand-ins: export TACK_TEST_SHARD = 0/1
test-stand-ins: toolchains ## Run the whole of every check that needs no GPU, of which .ci/run takes a sample
	$(MAKE) test TACK_TEST_DEVICES=opencl ARGS="--stand-ins $(filter-out examples/%,$(BACKENDS)) $(SHARED_CHECKS) $(ARGS)"
	$(MAKE) test-vulkan test-examples

matrix: ## Test BACKEND=NAME from wheels, with only the core beside it; ON=DEVICES tests it on hardware instead
	tools/test-backend "$(PYTHON)" "$(BACKEND)" "$(ON)" $(ARGS)

lint: $(VENV)/lint.installed ## Check the style, the types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-workflows: ## Check the GitHub Actions workflows and the shell scripts
	tools/install-toolchains workflows
	. $(TOOLCHAINS)/env; PATH=$$TACK_TEST_CHECKERS:$$PATH; \
	actionlint .github/workflows/*.yml tack-core/src/tack/scaffold/*/.github/workflows/*.yml && \
	shellcheck --external-sources .ci/run tools/install-toolchains tools/test-backend tools/toolchain-helpers.sh && \
	shellcheck --shell sh --exclude SC2154 tools/toolchains/*

format: $(VENV)/lint.installed ## Lay out the code, and fix what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

manual: $(VENV)/manual.installed ## Build the manual in build/manual, and fail on any warning
	$(BIN)/mkdocs build --quiet

bench: $(VENV)/bench.installed ## Time the CPU backend beside Numba and Taichi
	$(BIN)/python -m benchmarks.cpu
	$(BIN)/python -m benchmarks.simulations

toolchains: ## Install drivers and compilers, to test the backends with no GPU (Debian or Ubuntu); ONLY="hip metal" picks some
	tools/install-toolchains $(ONLY)

dist: $(VENV)/dist.installed ## Build each distribution's wheel and sdist in dist/
	rm -rf dist
	for folder in $(DISTRIBUTIONS); do $(BIN)/python -m build --outdir dist $$folder || exit; done

clean: ## Remove the environment, and all that the targets made
	rm -rf $(VENV) $(TOOLCHAINS) build dist out .mypy_cache .ruff_cache .pytest_cache .import_linter_cache

# pip reads dependency groups from 25.1 on.
$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Tack needs Python 3.11: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	@touch $@

# A stamp for each dependency group. The distributions go in one command, so that pip never looks for ours by name.
$(VENV)/examples.installed $(VENV)/bench.installed: EDITABLE := tack-core tack-backend-cpu
$(VENV)/test.installed $(VENV)/lint.installed: EDITABLE := $(DISTRIBUTIONS)
$(VENV)/%.installed: $(VENV)/created pyproject.toml $(DISTRIBUTIONS:%=%/pyproject.toml)
	$(BIN)/python -m pip install --quiet --group $* $(EDITABLE:%=--editable ./%)
	@touch $@
