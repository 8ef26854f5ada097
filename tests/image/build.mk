SOURCES += tests/image/probe.c tests/image/fuzz_unpack.c
IMAGE_PARTS := $(filter-out %/main.c,$(IMAGE_SOURCES))
IMAGE_LIB_SOURCES := $(wildcard lib/base/*.c lib/net/*.c) lib/home/home.c $(GUARD_SOURCES)
IMAGE_PYTEST = FULL=$(FULL) $(PYTHON) -m pytest $(PYTEST_FLAGS) tests/image

build/tests/image-probe: $(call objects,tests/image/probe.c $(IMAGE_PARTS)) $(GUARD_OBJECTS) \
		build/libsbx.a
	$(link) -pie $(IMAGE_LIBS)

build/tests/sbx-image-sanitized: $(call sanitized_objects,$(IMAGE_SOURCES) $(IMAGE_LIB_SOURCES))
	$(call step,LINK) $(CC) $(SANITIZERS) -o $@ $^ $(IMAGE_LIBS)

build/tests/fuzz-unpack: tests/image/fuzz_unpack.c $(filter-out %/confine.c,$(IMAGE_PARTS)) \
		$(IMAGE_LIB_SOURCES) $(wildcard api/programs/image/*/*.h)
	$(call step,LINK) clang $(LANGUAGE) $(SANITIZERS) -fsanitize=fuzzer -O1 -g -o $@ \
		$(filter %.c,$^) $(IMAGE_LIBS)

.PHONY: test-image test-image-sanitized fuzz-image
test-image: build/bin/sbx-image build/tests/image-probe
	$(IMAGE_PYTEST)

test-image-sanitized: build/tests/sbx-image-sanitized build/tests/image-probe
	SBX_IMAGE=$< $(IMAGE_PYTEST)

fuzz-image: build/tests/fuzz-unpack
	$(PYTHON) tests/image/fuzz_seeds.py build/tests/unpack-corpus
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=32768 -timeout=30 \
		-artifact_prefix=build/tests/ build/tests/unpack-corpus
