PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lab setup lint lessons refresh speed

demo: $(READY)  ## Stylise a photo and morph a clip into outputs/
	$(BIN)/stylelab demo

test: $(READY)  ## The tests, then every notebook at a small size
	STYLELAB_QUICK=1 $(BIN)/pytest --nbmake

lab: $(READY)  ## Open the course
	$(BIN)/jupyter lab notebooks

setup: $(READY)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lessons: $(READY)  ## Every notebook at its defaults, leaving the files as they are
	STYLELAB_QUICK=0 $(BIN)/pytest --nbmake --nbmake-timeout=900 notebooks

refresh: $(READY)  ## Rerun the notebooks and store their outputs
	$(BIN)/python -m tools.refresh

speed: $(READY)
	$(BIN)/python -m tools.speed

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[test]"
	touch $@
