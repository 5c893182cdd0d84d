PYTHON ?= python3
BIN := .venv/bin
TYPE_CHECKS := mypy-linux mypy-darwin mypy-win32

.PHONY: demo test lint $(TYPE_CHECKS)

demo: .venv/product
	$(BIN)/stream-pca demo

# The MALLOC variables make glibc reuse the memory of large arrays, which saves page faults.
test: .venv/tools
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 \
	MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456 \
		$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(MAKE) --no-print-directory --jobs=3 $(TYPE_CHECKS)

$(TYPE_CHECKS): mypy-%: .venv/tools
	$(BIN)/mypy --platform $* --cache-dir .mypy_cache/$*

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet uv # it installs these packages in a fraction of pip's time
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	touch $@ .venv/product
