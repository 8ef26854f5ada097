/* Where things are in an arm64 guest. Snapshots depend on these, so they never change. */
#pragma once

#include "lib/base/macros.h"

#define SERIAL_ADDRESS 0x10000000u
#define RTC_ADDRESS 0x10010000u
#define MMIO_WINDOW_ADDRESS 0x11000000u
#define DISTRIBUTOR_ADDRESS 0x20000000u
#define DISTRIBUTOR_SIZE (64 * KIB)
#define MSI_FRAME_ADDRESS 0x20010000u
#define REDISTRIBUTORS_ADDRESS 0x20100000u
#define REDISTRIBUTOR_SIZE (128 * KIB) /* for each vCPU */
#define ECAM_ADDRESS 0x30000000u
#define PCI_WINDOW_ADDRESS 0x40000000u
#define PCI_WINDOW_SIZE GIB
#define RAM_ADDRESS (2 * GIB)
/* The end of RAM, for the VM generation ID. Linux maps that only if it is not told of it as RAM. */
#define GENERATION_AREA_SIZE (64 * KIB)
/* Of the serial port, the RTC and the MSI frame. */
#define REGISTER_PAGE_SIZE (4 * KIB)

/* Pins are the GIC's shared interrupts, which come after each CPU's own. */
#define PRIVATE_INTERRUPTS 32
#define STRAY_PIN 0 /* takes messages that are addressed to nothing */
#define SERIAL_PIN 1
#define FIRST_DEVICE_PIN 2
#define GENERATION_PIN 31
#define WIRED_PINS 32
#define MESSAGE_PINS 192
#define FIRST_MESSAGE_INTERRUPT (PRIVATE_INTERRUPTS + WIRED_PINS)
#define INTERRUPT_COUNT (FIRST_MESSAGE_INTERRUPT + MESSAGE_PINS)
