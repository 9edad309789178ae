# A thin front for the presets in CMakePresets.json. Each target first installs the Debian packages that it lacks.
.PHONY: all run test test-all test-aarch64 test-wheel test-upstream test-packages packages lint fuzz fuzz-parsers python bench report gpu-bundle clean

INSTALL_PACKAGES := scripts/install-packages.sh
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
PROGRAMS ?= 50000
EXAMPLE := examples/classifier.mlir '{{-0.21, 0.45}, {-0.29, -0.41}, {0.5, -0.05}, {-0.81, -0.4}}'

build-preset = cmake --preset $(1) --log-level=WARNING && cmake --build --preset $(1) -j $(JOBS)

all:
	@$(INSTALL_PACKAGES) build service
	$(call build-preset,release)

# Only the program, so as not to wait for the service or the libraries.
run:
	@$(INSTALL_PACKAGES) build
	$(call build-preset,release) --target ingot_command
	build/ingot run $(EXAMPLE)
	build/ingot bench $(EXAMPLE) --seconds 0.2

test:
	@$(INSTALL_PACKAGES) build service test cross
	$(call build-preset,test)
	ctest --preset test -j $(JOBS)

# test-wheel comes before test, so that the manual's examples find PyTorch and TensorFlow.
test-all:
	@$(INSTALL_PACKAGES) sanitize viewers
	$(MAKE) fuzz-parsers FUZZ_SECONDS=60
	$(MAKE) test-aarch64
	$(MAKE) test-wheel
	$(MAKE) test-upstream
	INGOT_LONG_TESTS=1 $(MAKE) test
	$(MAKE) test-packages
	$(call build-preset,asan)
	ctest --preset asan -j $(JOBS)
	$(call build-preset,tsan)
	build-tsan/tests/ingot_tests --gtest_filter='*Thread*'
	build-tsan/tests/client_stress/ingot_client_stress

test-aarch64:
	@$(INSTALL_PACKAGES) build cross sysroot
	tests/aarch64/run.sh

test-wheel: python
	.venv/bin/pip install -q tensorflow flax optax diffrax numpyro huggingface_hub safetensors torch 'transformers>=5' expecttest
	tests/python/wheel.sh .venv

# Optax installs its tests. UPSTREAM_TESTS adds folders, such as `tests` in checkouts of JAX, Equinox and Lineax.
test-upstream: python
	.venv/bin/pip install -q pytest absl-py hypothesis cloudpickle flatbuffers beartype chex scikit-learn optax equinox lineax
	.venv/bin/python tests/upstream/run.py $$(find .venv/lib/*/site-packages/optax -name '*_test.py') $(UPSTREAM_TESTS)

test-packages: packages
	tests/package/packages.sh

lint:
	@$(INSTALL_PACKAGES) build service test lint python
	$(call build-preset,test) --target ingot_protocol_sources
	scripts/lint.sh

fuzz:
	@$(INSTALL_PACKAGES) build test
	$(call build-preset,test) --target ingot_random_programs
	build/ingot_random_programs --count $(PROGRAMS) --output build/random_failures
	$(MAKE) fuzz-parsers

fuzz-parsers:
	@$(INSTALL_PACKAGES) build sanitize
	$(call build-preset,fuzz)
	tests/parser_fuzzers/run.sh build-fuzz $(FUZZ_SECONDS)

# The compiler and flags are those of the presets, so that ccache has the objects already.
python: .venv/installed
	@$(INSTALL_PACKAGES) build
	CXX=$${CXX:-c++} .venv/bin/pip install -q --no-build-isolation -Ccmake.define.INGOT_WERROR=ON '.[jax]'

.venv/installed:
	@$(INSTALL_PACKAGES) python
	python3 -m venv .venv
	.venv/bin/pip install -q jax onnx onnxruntime scipy scipy-openblas32 scikit-build-core
	touch $@

bench: all python
	.venv/bin/python bench/compare.py --ingot build/ingot $(ONLY)

report: python
	@$(INSTALL_PACKAGES) build service test timing
	$(call build-preset,test) --target ingot_embedded_bench
	.venv/bin/pip install -q -r bench/requirements.txt
	.venv/bin/python bench/report.py build/figures

packages: .venv/installed
	@$(INSTALL_PACKAGES) build service package
	$(call build-preset,release)
	rm -rf build/packages
	cpack --config build/CPackConfig.cmake
	scripts/build-portable.sh .venv build/packages

gpu-bundle: all
	@$(INSTALL_PACKAGES) bundle
	scripts/gpu-bundle.sh build

clean:
	rm -rf build build-wheel build-portable build-aarch64 build-asan build-tsan build-fuzz
