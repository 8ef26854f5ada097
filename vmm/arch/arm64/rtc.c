#include "vmm/arch/arm64/rtc.h"

#include "lib/base/clock.h"
#include "vmm/arch/arm64/machine.h"

enum {
	RTC_DATA = 0x0,
	RTC_LOAD = 0x8,
	RTC_CONTROL = 0xc,
	RTC_IDENTITY = 0xfe0,
};

bool rtc_access(struct vm *vm, const struct access *access)
{
	/* The part number, then the PrimeCell signature; a byte in each register. */
	static const uint8_t identity[] = { 0x31, 0x10, 0x14, 0x00, 0x0d, 0xf0, 0x05, 0xb1 };
	uint32_t now = clock_wall_ns() / NS_PER_S;

	if (access->is_write) {
		if (access->offset == RTC_LOAD)
			vm->arch->rtc_offset = access_value(access) - now;
	} else if (access->offset == RTC_DATA) {
		access_reply(access, now + vm->arch->rtc_offset);
	} else if (access->offset == RTC_CONTROL) {
		access_reply(access, 1); /* running */
	} else if (access->offset - RTC_IDENTITY < 4 * sizeof(identity)) {
		access_reply(access, identity[(access->offset - RTC_IDENTITY) / 4]);
	}
	return true;
}
