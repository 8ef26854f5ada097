AGENT_SOURCES := $(wildcard guest-agent/*.c guest-agent/*/*.c)
SOURCES += $(AGENT_SOURCES)

build/bin/sbx-agent: $(call objects,$(AGENT_SOURCES)) build/libsbx.a
	$(link) -static-pie -lsodium -lcrypto

TARGETS += build/bin/sbx-agent
