NET_HELPER_SOURCES := $(wildcard api/programs/net/*.c)
SOURCES += $(NET_HELPER_SOURCES)

build/bin/sbx-net: $(call objects,$(NET_HELPER_SOURCES) api/model/addresses.c) build/libsbx.a
	$(link) -pie -lnftables

TARGETS += build/bin/sbx-net
