API_LAYERS := base http model store node core gateway front sbxd
API_SOURCES := $(wildcard $(API_LAYERS:%=api/%/*.c) $(API_LAYERS:%=api/%/*/*.c) api/programs/helper/*.c) \
	api/programs/common/issue.c
SOURCES += $(API_SOURCES)
API_SOURCES += build/gen/operations.c
in_every_tree = $(foreach tree,obj sanitized tsan fuzz fuzz-coverage,$(1:%.c=build/$(tree)/%.o))
API_LIBS := -levent_core -levent_extra -levent_openssl -lsqlite3 -lssl -lcrypto -lcares -lwslay -ljansson -lz \
	-lpq -lzstd
$(call in_every_tree,api/store/cluster_rows.c): $(wildcard api/store/*.sql)

build/bin/sbxd: $(call objects,$(API_SOURCES)) build/libsbx.a
	$(link) -pie $(API_LIBS) $(LLHTTP_LIBS)

TARGETS += build/bin/sbxd

include api/dashboard/build.mk api/sdk/build.mk
include api/programs/courier/build.mk api/programs/bucket/build.mk
include api/front/e2b/build.mk api/core/build.mk api/programs/inspect/build.mk
include api/programs/image/build.mk
include api/programs/net/build.mk api/programs/egress/build.mk
include tools/packaging/build.mk
