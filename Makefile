PYTHON ?= python3
CONDA ?= micromamba
BIN = .venv/bin
UPSTREAM = .venv-upstream

.PHONY: install demo test lint test-methods test-gpu test-upstream

install: .venv/installed

.venv/installed: pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[dev,onnx,app,analysis]"
# Peers for the tests and the benchmark. Their own requirements would replace NumPy and OpenCV.
	$(BIN)/pip install --no-deps pysodmetrics==1.6.2 imgaug==0.4.0 six
	touch $@

demo: install
	$(BIN)/python tools/demo.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -q

# The contract of every compared method, with ONNX and DDP
test-methods: install
	$(BIN)/pytest -q -m "" tests/models/methods

# The paths that need a GPU, then the benchmark. Each result is in $(GPU_RESULTS) as soon as it is known.
GPU_RESULTS ?= work_dirs/test-gpu
test-gpu: SHELL = bash -o pipefail
test-gpu: install
	@if ! $(BIN)/python -c "import sys, torch; sys.exit(not torch.cuda.is_available())"; then echo "Skipped: there is no GPU."; else \
		mkdir -p $(GPU_RESULTS) && export PYTHONUNBUFFERED=1 && \
		$(BIN)/python -m pytest -v -m gpu | tee $(GPU_RESULTS)/tests.log; passed=$$?; \
		$(BIN)/python -m mmwxsod bench inference training prediction --quick --json | tee $(GPU_RESULTS)/bench.jsonl && exit $$passed; fi

# Upstream mmseg on its compiled mmcv, in place of the forks. Needs micromamba, mamba or conda.
$(UPSTREAM)/installed:
	$(CONDA) create -y -p ./$(UPSTREAM) --override-channels -c conda-forge python=3.10 mmcv=2.1.0 "pytorch=2.1.2=cpu*" torchvision pip
	$(UPSTREAM)/bin/pip install mmsegmentation==1.2.2 ftfy regex "numpy<2" "opencv-python<4.12" pytest hypothesis
	touch $@

test-upstream: $(UPSTREAM)/installed
	$(UPSTREAM)/bin/pip install .
	$(UPSTREAM)/bin/pytest -q tests/engine tests/datasets tests/evaluation tests/checkpoint tests/apis tests/deploy/test_openvino.py tests/test_mmseg_apis.py tests/test_docs.py tests/test_shipped.py
