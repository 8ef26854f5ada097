#include "api/programs/common/confine.h"

int confine_program(enum confinement kind, struct error *err)
{
	return 0;
}
