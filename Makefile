# Every target sets up what it needs in .venv.
SYSTEM_PYTHON ?= python3
VENV ?= .venv
PYTHON := $(abspath $(VENV))/bin/python
VENV_READY := $(VENV)/.ready
PIP_OPTIONS ?=
PEER := .venv-peer
MODELS ?= ../shared/models
DATA ?= ../shared/coco
TASK_OPTIONS := --peer-python $(PEER)/bin/python --engines ncnn onnx tflite --parts frames

.PHONY: demo test lint test-arm benchmark

demo: $(VENV_READY)
	$(PYTHON) -m edge_sdk.demo

# Two workers share the cores, so neither's threads may spin while they wait.
test: $(VENV_READY)
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(PYTHON) -m pytest --numprocesses 2 --dist loadgroup $(PYTEST_OPTIONS)

# mypy and import-linter cannot follow the folder mapping in pyproject.toml, so they read a copy laid out as installed.
lint: $(VENV_READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R edge_sdk build/typed/ && cp -R converters runtimes jetson build/typed/edge_sdk/
	cd build/typed && $(PYTHON) -m mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p edge_sdk
	cd build/typed && $(abspath $(VENV))/bin/lint-imports --no-cache ../../pyproject.toml

# Needs Debian and qemu-user 10 or later.
test-arm: $(VENV_READY)
	bash tests/arm/make_python.sh $(PYTHON) build/arm64
	EDGE_ARM_ROOT=build/arm64 $(PYTHON) -m pytest -s tests/arm/check_numerics.py

benchmark: $(VENV_READY) $(PEER)/.ready
	$(PYTHON) -m benchmarks.versus $(MODELS)/yolov8n.pt $(MODELS)/yolo26n.pt --peer-python $(PEER)/bin/python \
		--unmodified $(MODELS)/yolov5n-focus.pt $(MODELS)/yolox_nano.pth --data $(DATA)/data.yaml --calib $(DATA)/images/train
	$(PYTHON) -m benchmarks.versus $(MODELS)/yolov8n-seg.pt $(TASK_OPTIONS) --data $(DATA)-seg/data.yaml --calib $(DATA)/images/train
	$(PYTHON) -m benchmarks.versus $(MODELS)/yolo11n-pose.pt $(TASK_OPTIONS) --data $(DATA)-pose/data.yaml --calib $(DATA)-pose/images/train

# Ultralytics brings the desktop build of OpenCV, which shares its files with ours and needs a display's libraries.
$(VENV_READY): pyproject.toml
	$(SYSTEM_PYTHON) -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --upgrade pip
	$(PYTHON) -m pip install --quiet $(PIP_OPTIONS) -e ".[dev]"
	$(PYTHON) -m pip install --quiet $(PIP_OPTIONS) --force-reinstall --no-deps opencv-python-headless
	touch $@

$(PEER)/.ready: benchmarks/versus/requirements.txt
	$(SYSTEM_PYTHON) -m venv $(PEER)
	$(PEER)/bin/python -m pip install --quiet -r $<
	touch $@

include android_demo/android.mk
