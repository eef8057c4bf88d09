# Everything goes into .venv and build/, with ROS 2 Jazzy from wheels. In a ROS workspace use colcon.

# ROS's wheels exist for these versions only. `make setup PYTHON=...` overrides the search.
PYTHON_VERSIONS := 3.10 3.11 3.12 3.13 3.14
PYTHON_CANDIDATES = $(or $(PYTHON),python$(file < .python-version) python3 $(addprefix python,$(PYTHON_VERSIONS)))
IS_SUPPORTED := import sys; sys.exit("%d.%d" % sys.version_info[:2] not in "$(PYTHON_VERSIONS)".split())
INTERPRETER = $(shell for python in $(PYTHON_CANDIDATES); do \
	$$python -c '$(IS_SUPPORTED)' 2> /dev/null && echo $$python && break; done)
NO_INTERPRETER = $(if $(PYTHON),PYTHON=$(PYTHON) is not,No interpreter on PATH is) \
	Python $(firstword $(PYTHON_VERSIONS)) to $(lastword $(PYTHON_VERSIONS)), which ROS's wheels require. \
	Install python$(file < .python-version), or run `make setup PYTHON=/path/to/python`

VENV := $(CURDIR)/.venv
BIN := .venv/bin

# A sourced ROS installation must not mix with the wheels.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH PYTHONPATH LD_LIBRARY_PATH RMW_IMPLEMENTATION
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: setup weights demo test lint generated lock clean
.DELETE_ON_ERROR:

setup: .venv/.messages build/sample/demo.mp4
	@echo "Fetching the weights and compiling, where that is not done yet"
	@$(BIN)/python -m symtrack_ros.prepare hands.enabled=true

demo: setup
	$(BIN)/symtrack live build/sample/demo.mp4 --every-frame --out out/demo.jsonl --overlay out/demo.mp4
	@echo "Watch out/demo.mp4: left is orange, right is blue, and hidden joints are hollow."

# Without npm these downloads fail, and the tests that need them are skipped.
weights: .venv/.packages
	-@$(BIN)/python -m symtrack_ros.appearance.weights appearance=blazepose_lite > /dev/null
	-@$(BIN)/python -m symtrack_ros.appearance.weights appearance=blazepose_heavy > /dev/null

test: setup weights
	$(BIN)/pytest

lint: .venv/.packages
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

generated: .venv/.packages
	$(BIN)/python -m symtrack_ros.config.reference

build/sample/demo.mp4: | .venv/.packages
	$(BIN)/python -m symtrack_ros.io.video.sample_clip $(@D)

.venv/.packages: requirements.lock .python-version
	@echo "Installing the libraries into .venv; the log is build/packages.log"
	@mkdir -p build && touch build/COLCON_IGNORE
	@($(or $(INTERPRETER),$(error $(NO_INTERPRETER))) -m venv --clear .venv && \
		$(BIN)/python -m pip install --no-deps -r requirements.lock && \
		$(BIN)/python -m pip install --no-deps --no-build-isolation --config-settings editable_mode=compat -e . \
	) > build/packages.log 2>&1 || { tail -n 30 build/packages.log; exit 1; }
	@touch $@

# rosidl's empty __init__.py would hide the checkout's package.
.venv/.messages: CMakeLists.txt $(wildcard msg/*.msg) .venv/.packages
	@echo "Building the messages; the log is build/messages.log"
	@rm -rf build/messages && mkdir -p build
	@(export PATH="$(VENV)/bin:$$PATH" AMENT_PREFIX_PATH="$(VENV)" && \
		cmake -S . -B build/messages -DMESSAGES_ONLY=ON -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=Release \
			-DCMAKE_INSTALL_PREFIX="$(VENV)" -DCMAKE_PREFIX_PATH="$(VENV)" \
			-DPython3_EXECUTABLE="$(VENV)/bin/python" && \
		cmake --build build/messages --parallel 2 && cmake --install build/messages \
	) > build/messages.log 2>&1 || { tail -n 30 build/messages.log; exit 1; }
	@rm -rf .venv/lib/python*/site-packages/symtrack_ros/__init__.py
	@touch $@

# Needs uv. The headless build of opencv-python is the same library, and runs on a machine without libGL.
lock:
	uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate --extra dev setup.py \
		| sed 's/^opencv-python==/opencv-python-headless==/' > requirements.lock

clean:
	rm -rf .venv build out
