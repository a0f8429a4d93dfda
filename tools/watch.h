/* SPDX-License-Identifier: BSD-2-Clause */
/* Following hot-plug. */
#ifndef TOOLS_WATCH_H
#define TOOLS_WATCH_H

#include <stdbool.h>

_Noreturn void watch_devices(bool as_json);

#endif
