// SPDX-License-Identifier: BSD-2-Clause
/* efa-tests [PATTERN]: the EFA provider and efadv.h, on the first device. */
#include "cases.h"

void need_wide_entries(void)
{
	struct efadv_device_attr attr = efa_attributes(device_open());

	if (attr.inline_buf_size_ex <= attr.inline_buf_size)
		skip_because("the device lacks 128-byte send entries");
}

int main(int argc, char **argv)
{
	return cases_run("efa", argc, argv);
}
