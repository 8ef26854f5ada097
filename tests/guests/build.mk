HOSTILE_SOURCES := tests/guests/hostile.c tests/guests/hostile_driver.c
VECTOR_SOURCES := tests/guests/hold_vectors.c \
	$(if $(filter arm64,$(ARCH)),tests/arm64/hold_sve.c,tests/guests/hold_avx.c)
SOURCES += $(VECTOR_SOURCES) tests/guests/probe.c tests/guests/net_probe.c tests/guests/intruder.c $(HOSTILE_SOURCES)
BARE := -nostdlib -static -Wl,--build-id=none -T tests/guests/bare.ld

build/guests/probe: $(call objects,tests/guests/probe.c) build/libsbx.a
	$(link) -static -s

build/guests/net-probe: $(call objects,tests/guests/net_probe.c) build/libsbx.a
	$(link) -static -s

build/guests/hold-vectors: $(call objects,$(VECTOR_SOURCES))
	$(link) -static -s

build/guests/tiny: tests/guests/tiny.S tests/guests/bare.ld
	$(call step,LINK) $(CC) $(BARE) -o $@ $<

build/guests/hostile: tests/guests/hostile_entry.S $(HOSTILE_SOURCES) \
		tests/guests/hostile_driver.h tests/guests/bare.ld
	$(call step,LINK) $(CC) $(LANGUAGE) $(WARNINGS) $(BARE) -O1 -ffreestanding -fno-pic \
		-fno-stack-protector -mgeneral-regs-only -o $@ $(filter %.c %.S,$^)

build/guests/intruder: $(call objects,tests/guests/intruder.c) $(VMM_OBJECTS)
	$(link) $(VMM_LIBS) -Wl,--wrap=close,--wrap=loop_enable

TEST_GUESTS := $(addprefix build/guests/,probe net-probe hold-vectors tiny hostile intruder)
