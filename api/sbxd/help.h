/* What sbxd says about its flags and settings. The manual pages are made from it. */
#pragma once

void help_print_usage(void);
/* A config file that sets nothing, and explains each setting. */
void help_print_config(void);
