# Every target uses the active environment if occbench is installed in it, and otherwise makes .venv.
PYTHON ?= python3
ifeq ($(shell $(PYTHON) -P -c "import occbench.cli; print('yes')" 2>/dev/null),yes)
RUN := $(PYTHON)
else
RUN := .venv/bin/python
CORE := .venv/core-installed
DEV := .venv/dev-installed
endif
OCCBENCH := $(RUN) -P -m occbench.cli

ifneq ($(wildcard ../shared/data),)
export OCCBENCH_DATA ?= $(abspath ../shared/data)
endif

# A run with any of these but JOBS gets a folder of its own, and reuses finished trials.
CHANGES := $(if $(DETECTORS),--detectors $(DETECTORS)) $(if $(SCENARIOS),--scenarios $(SCENARIOS)) \
	$(if $(REPEATS),--repeats $(REPEATS)) $(if $(SEED),--seed $(SEED)) $(if $(EXHAUSTIVE),--exhaustive)
OPTIONS := $(strip $(CHANGES) $(if $(PLUGIN),--plugin $(PLUGIN)) $(if $(JOBS),--jobs $(JOBS)))
CUSTOM := $(if $(strip $(CHANGES)),/custom-$(firstword $(shell echo '$(strip $(CHANGES))' | cksum)))
PACKAGES := commands common detectors datasets splitting training benchmarks models cli

.PHONY: demo table2 table2-inferred table3 reproduce figure2 tuned audit adbench adbench-baselines kcm \
	macrodata oddbench leaderboard dirty scan dwsvdd one-vs-rest drift own-data bench growth papers \
	logs logs-artificial skab photos rounding simulation reference test test-quick test-lowest lint

demo tuned adbench adbench-baselines macrodata dwsvdd one-vs-rest logs logs-artificial skab: $(CORE)
	$(OCCBENCH) run $@ --report $(OPTIONS)

table2: $(CORE)
	$(OCCBENCH) run table2 $(OPTIONS)

table2-inferred: $(CORE)
	$(OCCBENCH) run table2-inferred --store results/table2 $(OPTIONS)

# The two protocols share their RBFDD fits on the images, and so a store.
reproduce: $(CORE)
	$(RUN) tools/figure2.py --out results/figure2
	$(OCCBENCH) run table2 --report $(OPTIONS)
	$(OCCBENCH) run table2-inferred --store results/table2 --report $(OPTIONS)

# The two searches fit the same models, so they share a store.
table3: $(CORE)
	$(OCCBENCH) run table3 --out results/table3$(CUSTOM) --store results/table3 --report $(OPTIONS)
	$(OCCBENCH) run table3-fair --out results/table3-fair$(CUSTOM) --store results/table3 \
		--report $(OPTIONS) > /dev/null
	$(OCCBENCH) table results/table3-fair$(CUSTOM) --beside results/table3$(CUSTOM)

papers: $(CORE)
	$(OCCBENCH) run f1-bias --report $(OPTIONS)
	$(OCCBENCH) run goad --report $(OPTIONS)
	$(OCCBENCH) run goad-kdd --report $(OPTIONS)
	$(OCCBENCH) audit deep-svdd --report $(if $(JOBS),--jobs $(JOBS))

# These need the photos extra, and the solar cells' package.
photos: $(CORE)
	$(RUN) -m pip install --constraint constraints.txt --editable '.[photos]' elpv-dataset
	$(OCCBENCH) run photos --report $(OPTIONS)
	$(OCCBENCH) run photos-fashion --report $(OPTIONS)

# This needs the pyod extra.
oddbench: $(CORE)
	$(OCCBENCH) run oddbench --out results/oddbench/full $(if $(JOBS),--jobs $(JOBS))
	$(RUN) tools/oddbench.py results/oddbench/full --out results/oddbench

# This needs the kcm extra.
kcm: $(CORE)
	$(OCCBENCH) run adbench --detectors ebfdd,kcm,knn --store results/adbench --out results/kcm --report

# This ranks the entries in benchmarks/leaderboard/entries, and fits nothing.
leaderboard: $(CORE)
	$(OCCBENCH) leaderboard --track adbench --out results/leaderboard-adbench > /dev/null
	$(OCCBENCH) leaderboard --track tuned --out results/leaderboard-tuned > /dev/null
	$(OCCBENCH) leaderboard --out results/leaderboard

dirty: $(CORE)
	$(OCCBENCH) run dirty --report $(OPTIONS)
	$(RUN) tools/dirty.py nsl-kdd --out results/dirty

scan: $(CORE)
	$(RUN) tools/dirty.py scan --out results/scan

own-data: $(CORE)
	$(RUN) tools/own_data.py --out results/$@ $(PARTS)

figure2 audit drift rounding: $(CORE)
	$(RUN) tools/$@.py --out results/$@

# PARTS="lof compare" runs only those. faiss is not a dependency: install faiss-cpu first.
bench growth simulation: $(CORE)
	$(RUN) tools/$@.py $(PARTS) --out results/$@

PYTEST := $(RUN) -P -m pytest --numprocesses 2 --dist worksteal
reference: $(CORE)
	$(RUN) tools/reference.py

test: lint
	$(PYTEST)

test-quick: $(DEV)
	$(PYTEST) -m "not (real_data or browser or latex or internet or cluster)"

# Every direct dependency is at its lowest version, but for torchvision, which needs a later torch.
LOWEST ?= build/lowest
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip compile pyproject.toml --python $(LOWEST) --resolution lowest-direct \
		--extra photos --extra pyod --extra kcm --extra dask > $(LOWEST)/lowest.txt
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --constraint $(LOWEST)/lowest.txt \
		--editable '.[dev]'
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba $(LOWEST)/bin/python -P -m pytest

# mypy and import-linter do not follow pyproject.toml's map of folders to packages, so
# they are given links.
LINT_IMPORTS := from importlinter.cli import lint_imports_command as main; main()
lint: $(DEV)
	$(RUN) -P -m ruff check .
	$(RUN) -P -m ruff format --check .
	@rm -rf build/typed && mkdir -p build/typed/occbench
	@$(foreach file,$(wildcard api/*.py*),ln -s ../../../$(file) build/typed/occbench;)
	@$(foreach name,$(PACKAGES),ln -s ../../../$(name) build/typed/occbench;)
	PYTHONPATH=build/typed $(RUN) -P -c "$(LINT_IMPORTS)" --no-cache --no-logo
	MYPYPATH=build/typed $(RUN) -P -m mypy -p occbench
	MYPYPATH=build/typed $(RUN) -P -m mypy tools

TOO_OLD := error: occbench needs Python 3.11 or later, and $(PYTHON) is older; \
	name another, as in: make demo PYTHON=python3.12

# The stamp comes last, so a .venv that was left half made is made again.
.venv/made:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('$(TOO_OLD)')"
	@.venv/bin/python -P -m pip --version > /dev/null 2>&1 || $(PYTHON) -m venv --clear .venv
	@touch $@

.venv/core-installed: pyproject.toml constraints.txt | .venv/made
	@echo "Installing into .venv. On Linux, PyTorch brings about 3 GB of downloads with it."
	.venv/bin/python -m pip install --constraint constraints.txt --editable .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | .venv/made
	.venv/bin/python -m pip install --constraint constraints.txt --editable '.[dev]'
	.venv/bin/python -m pip install --constraint constraints.txt --no-deps deepod einops
	@touch $@ .venv/core-installed
