#pragma once

#define SANDBOXER_VERSION "0.1.0"
