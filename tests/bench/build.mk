# The benchmarks' own programs; tools/benchmarks runs them.
SOURCES += $(wildcard tests/bench/*.c)

build/bench/traffic: $(call objects,tests/bench/traffic.c) build/libsbx.a
	$(link) -static -s

build/bench/bare-vm: $(call objects,tests/bench/bare_vm.c)
	$(link) -static-pie

build/bench/drive-blk: $(call objects,tests/bench/drive_blk.c $(DEVICE_SOURCES)) build/libsbx.a
	$(link) $(VMM_LIBS)

# It takes minutes to build, and only the group "execute" uses it.
BENCH_IMAGE := $(if $(filter --only,$(BENCH_FLAGS)),$(filter execute,$(BENCH_FLAGS)),execute)

.PHONY: bench
bench: all build/guests/tiny build/guests/probe $(if $(BENCH_IMAGE),build/tests/code.tar) \
		$(addprefix build/bench/,traffic bare-vm drive-blk)
	@PYTHONPATH=tools $(PYTHON) -m benchmarks $(BENCH_FLAGS)
