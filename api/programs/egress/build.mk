EGRESS_OWN := $(wildcard api/programs/egress/*.c api/programs/egress/*/*.c)
SOURCES += $(EGRESS_OWN)
EGRESS_SOURCES := $(EGRESS_OWN) api/base/loop.c api/base/resolver.c \
	api/programs/common/confine.c api/programs/common/issue.c \
	$(addprefix api/model/,addresses.c fault.c json_values.c network/binding.c) \
	$(patsubst %,api/model/network/%.c,entry net_log place policy service upstream_proxy)
EGRESS_LIBS = -levent_core -levent_extra -lssl -lcrypto -lnghttp2 -lcares -ljansson -lseccomp \
	-lz -lzstd -lbrotlidec $(LLHTTP_LIBS)

build/bin/sbx-egress: $(call objects,$(EGRESS_SOURCES)) build/libsbx.a
	$(link) -pie $(EGRESS_LIBS)

TARGETS += build/bin/sbx-egress
