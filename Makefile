PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install
WANTED := --no-deps --requirement requirements-dev.txt --editable .
# TensorFlow has no wheel for some machines, such as Intel Macs.
STARTERS := python -c 'import importlib.util as u; print("starter" if u.find_spec("tensorflow") else "no-tensorflow")'
TORCH := torch==2.13.0+cpu
OLDEST := .venv/oldest
# Not the whole dev group: its import-linter would upgrade the oldest rich.
TEST_TOOLS := coverage hatchling hypothesis jsonschema markdown-it-py playwright pytest pytest-timeout pytest-xdist scipy
OLDEST_SAMPLE := tests/spec/test_repro_files.py tests/report/test_junit.py tests/classify tests/parse/test_encoding.py
QUICK_SAMPLE := tests/spec tests/parse tests/signature tests/classify tests/explain/test_survey.py \
	tests/explain/test_symptoms.py tests/surface/test_surface.py tests/report/test_junit.py \
	tests/explain/test_explain.py tests/causes

.PHONY: run test quick test-oldest oldest figures flakes docs system-packages pythons pytorch lint install pin

run: install
	. $(BIN)/activate && recrash run repros --tag $$($(STARTERS))

test:
	$(MAKE) --jobs 2 system-packages pythons pytorch lint oldest
	. $(OLDEST)/bin/activate && pytest -n auto -q $(OLDEST_SAMPLE)
	. $(BIN)/activate && pytest -n auto --dist worksteal -ra

# About a minute, for work in progress.
quick: lint
	. $(BIN)/activate && pytest -n auto --dist worksteal -q -m "not slow and not tensorflow" $(QUICK_SAMPLE)

test-oldest: oldest
	. $(OLDEST)/bin/activate && pytest -n auto --dist worksteal -ra -m "not slow and not tensorflow"

# An environment with the oldest version of each dependency that pyproject.toml allows.
oldest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable '.[cluster,notify]'
	$(BIN)/uv pip install --quiet --python $(OLDEST) $(TEST_TOOLS)

figures: install
	. $(BIN)/activate && python benchmarks/real_bugs.py

flakes: install
	. $(BIN)/activate && recrash run tests/flakes.yaml -j 4

# Rewrites the output that the docs show.
docs: install
	$(BIN)/python docs/refresh.py

system-packages:
	tests/install-system-packages.sh

pythons: install
	tests/install-pythons.sh

# Only a CPU build will do: on Linux the usual one is several gigabytes. pip is used because uv
# does not read pip's config, which may say where there is one.
pytorch: install
	@$(BIN)/python -c 'import importlib.util as u; exit(not u.find_spec("torch"))' \
		|| $(PIP) --quiet --constraint requirements-dev.txt '$(TORCH)' \
		|| echo "pip found no $(TORCH), so its tests are skipped. Set PIP_EXTRA_INDEX_URL to PyTorch's CPU index."

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

.venv/.installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "recrash needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) --quiet --constraint requirements-dev.txt uv
	@# uv is several times as fast, but only pip knows of an index that is set in pip's config.
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode $(WANTED) || $(PIP) $(WANTED)
	touch $@

# Rewrites the pinned versions.
pin: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements-dev.txt
