#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_UP(value, to) (((value) + (to)-1) / (to) * (to))
#define ALIGN_DOWN(value, to) ((value) / (to) * (to))
#define BIT(n) (UINT64_C(1) << (n))
#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define printf_like(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define QUOTE(text) #text
#define STRINGIFY(macro) QUOTE(macro)

/* In a loop that waits for another thread. The build names the instruction. */
#define cpu_relax() __asm__ volatile(STRINGIFY(SPIN_HINT)::: "memory")
