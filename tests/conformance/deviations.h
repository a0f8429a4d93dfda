/* SPDX-License-Identifier: BSD-2-Clause */
/* What is known of particular devices. No case looks at a device's name. */
#ifndef TESTS_CONFORMANCE_DEVIATIONS_H
#define TESTS_CONFORMANCE_DEVIATIONS_H

#include <stdbool.h>

struct deviation {
	const char *cases;	       /* a pattern for fnmatch(3), with FNM_EXTMATCH */
	const char *symptom;	       /* part of the failure's text; NULL: too dangerous to run */
	const char *rule;	       /* what should happen, and what does */
	int first_kernel, last_kernel; /* major * 100 + minor; 0: no limit */
};

const struct deviation *deviation_find(const char *case_name);

/* Whether a skip for want of a capability is a failure. */
bool device_must_have_everything(void);

#endif
