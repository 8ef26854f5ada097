/* From text to the members of struct settings. lib/home/settings.def names each one's parser. */
#pragma once

#include "api/model/settings.h"
#include "lib/home/settings.h"

void settings_apply_defaults(struct settings *settings, bool is_service);
/* value must outlive settings. */
int settings_apply(const struct setting_row *row, const char *value, struct settings *settings,
		   struct error *err);
/* The one check that takes two settings. */
int settings_check_certificate(const struct settings *settings, struct error *err);
int settings_check_upstream_ca(const struct settings *settings, struct error *err);
