INSPECT_SOURCES := $(wildcard api/programs/inspect/*.c api/programs/inspect/*/*.c) \
	api/programs/common/confine.c
SOURCES += $(INSPECT_SOURCES)

build/bin/sbx-inspect: $(call objects,$(INSPECT_SOURCES) api/model/report.c) $(GUARD_OBJECTS) \
		build/libsbx.a
	$(link) -pie -lcurl -lssl -lcrypto -lcares -lresolv -ljansson -lseccomp

TARGETS += build/bin/sbx-inspect
