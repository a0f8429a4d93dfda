/* SPDX-License-Identifier: BSD-2-Clause */
/* What an EFA test may need of the device. */
#ifndef TESTS_EFA_CASES_H
#define TESTS_EFA_CASES_H

#include "fixture.h"

/* Skips unless the device has an EFADV_DEVICE_ATTR_CAPS_ bit. */
#define need_capability(name)                                                                      \
	((efa_attributes(device_open()).device_caps & EFADV_DEVICE_ATTR_CAPS_##name)               \
		 ? (void)0                                                                         \
		 : skip_because("the device lacks " #name))

void need_wide_entries(void);

#endif
