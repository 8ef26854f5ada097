/* Requests that stream: one file's bytes, or a whole tree as tar. */
#pragma once

#include "guest-agent/base/worker.h"

worker_task file_content_read, file_content_write, file_content_pack, file_content_unpack;
