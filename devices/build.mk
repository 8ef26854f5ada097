DEVICE_SOURCES := $(wildcard devices/*/*.c)
SOURCES += $(DEVICE_SOURCES)
