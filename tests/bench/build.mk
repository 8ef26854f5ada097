# The benchmarks' own programs; tools/benchmarks runs them.
SOURCES += $(wildcard tests/bench/*.c)

build/bench/traffic: $(call objects,tests/bench/traffic.c) build/libsbx.a
	$(link) -static -s

build/bench/bare-vm: $(call objects,tests/bench/bare_vm.c)
	$(link) -static-pie

build/bench/drive-blk: $(call objects,tests/bench/drive_blk.c $(DEVICE_SOURCES)) build/libsbx.a
	$(link) $(VMM_LIBS)

build/bench/image.tar: tools/build-image tests/bench/image.sh
	$(call cached_image,bench,tests/bench/image.sh)

# An image takes minutes to build, so only the groups that use it ask for it.
bench_runs = $(if $(filter --only,$(BENCH_FLAGS)),$(filter $(1),$(BENCH_FLAGS)),yes)

.PHONY: bench
bench: all build/guests/tiny build/guests/probe $(if $(call bench_runs,execute),build/tests/code.tar) \
		$(if $(call bench_runs,programs memory burst work),build/bench/image.tar) \
		$(if $(call bench_runs,e2b),$(addprefix build/tests/,interpreter.tar e2b-new sdk-python)) \
		$(addprefix build/bench/,traffic bare-vm drive-blk)
	@PYTHONPATH=tools $(PYTHON) -m benchmarks $(BENCH_FLAGS)
