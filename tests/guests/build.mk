SOURCES += tests/guests/probe.c

build/guests/probe: $(call objects,tests/guests/probe.c) build/libsbx.a
	$(link) -static -s

build/guests/tiny: tests/guests/tiny.S tests/guests/bare.ld
	$(call step,LINK) $(CC) -nostdlib -static -Wl,--build-id=none -T tests/guests/bare.ld -o $@ $<

TEST_GUESTS := build/guests/probe build/guests/tiny
