/* The levels of the x86-64 psABI that a guest's CPU can be held to. */
#pragma once

enum cpu_baseline {
	BASELINE_NONE,
	BASELINE_V2,
	BASELINE_V3,
	BASELINE_V4,
};

/* By enum cpu_baseline, and then NULL. */
extern const char *const cpu_baseline_names[];
