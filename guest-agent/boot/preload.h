#pragma once

/* Reads what nearly every first command needs, so that a template has it cached. Nothing runs. */
void preload_common_files(void);
