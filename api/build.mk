API_SOURCES := $(wildcard api/*.c api/*/*.c)
SOURCES += $(API_SOURCES)
API_LIBS := -levent_core -levent_openssl -lsqlite3 -lssl -lcrypto -lcares -lwslay -ljansson

build/bin/sbxd: $(call objects,$(API_SOURCES)) build/libsbx.a
	$(link) -pie $(API_LIBS) $(LLHTTP_LIBS)

TARGETS += build/bin/sbxd

include api/dashboard/build.mk api/sdk/build.mk
include api/webhook/courier/build.mk
include api/operation/build.mk api/inspect/tool/build.mk
include api/image/tool/build.mk
include api/net/helper/build.mk
include tools/packaging/build.mk
