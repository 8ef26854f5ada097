API_SOURCES := $(wildcard api/*.c api/*/*.c)
SOURCES += $(API_SOURCES)

build/bin/sbxd: $(call objects,$(API_SOURCES)) build/libsbx.a
	$(link) -pie -levent_core -lsqlite3 -lcrypto -ljansson $(LLHTTP_LIBS)

TARGETS += build/bin/sbxd

include api/image/tool/build.mk
