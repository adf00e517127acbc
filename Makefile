BIN := .venv/bin
READY := .venv/.ready
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 12))'
VERSION := -c 'import sys; print(sys.version)'
# Unless another is named, a .venv that works keeps its own Python.
PYTHON ?= $(shell $(BIN)/python $(NEW_ENOUGH) 2>/dev/null && echo $(BIN)/python || echo python3)
TOO_OLD = $(PYTHON) is not Python 3.12 or newer: install one and name it, as in make PYTHON=python3.15
# Small tensors gain little from a second thread, and much from a second process.
TWO_AT_ONCE := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

.PHONY: demo test lab setup lint lessons card refresh speed site handout

demo: $(READY)  ## Stylise a photo and morph a clip into outputs/
	$(BIN)/stylelab demo

test: $(READY)  ## The tests, then every notebook at a small size
	STYLELAB_QUICK=1 $(TWO_AT_ONCE) --nbmake

lab: $(READY)  ## Open the course
	$(BIN)/jupyter lab --config=tools/lab/jupyter_lab_config.json

site: $(READY)  ## The course and the manual as a static web site, in site/
	$(BIN)/python -m tools.site

handout: $(READY)  ## The notebooks without their solutions, in handout/
	$(BIN)/python -m tools.handout

setup: $(READY)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lessons: $(READY)  ## Every notebook at its defaults, leaving the files as they are
	STYLELAB_QUICK=0 $(TWO_AT_ONCE) --nbmake --nbmake-timeout=900 notebooks

card: $(READY)  ## Every notebook at a small size, on a pretend CUDA card
	STYLELAB_QUICK=1 STYLELAB_PRETEND_CARD=1 $(TWO_AT_ONCE) --nbmake notebooks

refresh: $(READY)  ## Remake the notebooks' outputs and the README's pictures
	$(BIN)/python -m tools.refresh
	$(BIN)/python -m tools.gallery

speed: $(READY)
	$(BIN)/python -m tools.speed

# Without --clear, venv would keep the old Python. A .venv that was left half made has no pip.
$(READY): pyproject.toml
	@$(PYTHON) $(NEW_ENOUGH) || { echo "$(TOO_OLD)" >&2; exit 1; }
	@[ "$$($(PYTHON) $(VERSION))" = "$$($(BIN)/python $(VERSION) 2>/dev/null)" ] \
		|| $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m ensurepip
	$(BIN)/python -m pip install --editable ".[test]"
	touch $@
