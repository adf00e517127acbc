PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# Small tensors gain little from a second thread, and much from a second process.
TWO_AT_ONCE := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

.PHONY: demo test lab setup lint lessons refresh speed site handout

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

refresh: $(READY)  ## Rerun the notebooks and store their outputs
	$(BIN)/python -m tools.refresh

speed: $(READY)
	$(BIN)/python -m tools.speed

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[test]"
	touch $@
