LIB_SOURCES := $(wildcard lib/*/*.c)
SOURCES += $(LIB_SOURCES)

# Debian 12 ships llhttp only as C source. That is also what a static link falls back on.
ifeq ($(shell pkg-config --exists libllhttp 2>/dev/null && echo yes),yes)
LLHTTP_CFLAGS := $(shell pkg-config --cflags libllhttp)
LLHTTP_LIBS := $(shell pkg-config --libs libllhttp)
else
LLHTTP_CFLAGS := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
LLHTTP_OBJECTS := $(addprefix build/obj/llhttp/,api.o http.o llhttp.o)
endif

build/obj/llhttp/%.o: /usr/share/llhttp/%.c
	$(call step,CC) $(CC) $(LLHTTP_CFLAGS) $(HARDENING) $(CFLAGS) -ffunction-sections -c -o $@ $<

build/libsbx.a: $(call objects,$(LIB_SOURCES)) $(LLHTTP_OBJECTS)
	$(call step,AR) rm -f $@; $(AR) rcs $@ $^

TARGETS += build/libsbx.a
