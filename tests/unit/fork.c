// SPDX-License-Identifier: BSD-2-Clause
/* Fork support: a child lacks just the pages that some MR covers. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/cases.h"
#include "tests/support/random.h"
#include "tests/unit/mock.h"

enum {
	PAGES = 8, /* one for each bit of an exit status */
	MRS = 4,
};

static int pages_that_a_child_lacks(char *base, size_t page)
{
	int status = 0;
	pid_t child = fork();

	if (!child) {
		for (int i = 0; i < PAGES; i++)
			if (msync(base + i * page, page, MS_ASYNC))
				status |= 1 << i;
		_exit(status);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static int pages_covered(struct ibv_mr *const *mrs, const char *base, size_t page)
{
	int covered = 0;

	for (int i = 0; i < MRS; i++) {
		size_t start = mrs[i] ? (char *)mrs[i]->addr - base : 0;

		for (size_t p = start / page; mrs[i] && p * page < start + mrs[i]->length; p++)
			covered |= 1 << p;
	}
	return covered;
}

/* The library asks once, so each answer needs a process that has not asked yet. */
static void release_decides_where_netlink_is_closed(void **state)
{
	static const struct {
		const char *release;
		enum ibv_fork_status status;
	} kernels[] = {
		{ "4.18.0-553.el8", IBV_FORK_DISABLED }, { "5.4.0-200-generic", IBV_FORK_DISABLED },
		{ "5.12.19", IBV_FORK_DISABLED },	 { "5.13.0", IBV_FORK_UNNEEDED },
		{ "6.1.0", IBV_FORK_UNNEEDED },		 { "10.0", IBV_FORK_UNNEEDED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			mock.release = kernels[i].release;
			_exit(ibv_is_fork_initialized());
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, W_EXITCODE(kernels[i].status, 0));
	}
}

static void overlapping_registrations_are_counted_by_page(void **state)
{
	const size_t page = sysconf(_SC_PAGESIZE), size = PAGES * page;
	char *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct random random = { random_seed() };
	struct ibv_mr *mrs[MRS] = { 0 };

	expect_ok(madvise(base, page, MADV_DONTFORK));
	if (!pages_that_a_child_lacks(base, page))
		skip_because("MADV_DONTFORK has no effect, as under qemu-user");
	expect_ok(madvise(base, page, MADV_DOFORK));

	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_DISABLED);
	expect_ok(ibv_fork_init());
	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_ENABLED);

	for (int step = 0; step < 150; step++) {
		struct ibv_mr **mr = &mrs[random_below(&random, MRS)];
		size_t start = random_below(&random, size);
		size_t length = 1 + random_below(&random, MIN(size - start, 3 * page));
		bool refused = random_below(&random, 5) == 0;

		mock_refuse(refused ? ENOMEM : 0);
		if (!*mr)
			*mr = ibv_reg_mr(mock.pd, base + start, length, 0);
		else if (step % 2)
			ibv_rereg_mr(*mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, base + start,
				     length, 0);
		else if (!ibv_dereg_mr(*mr))
			*mr = NULL;
		assert_int_equal(pages_that_a_child_lacks(base, page),
				 pages_covered(mrs, base, page));
	}
	for (int i = 0; i < MRS; i++)
		expect_ok(mrs[i] ? ibv_dereg_mr(mrs[i]) : 0);
	assert_int_equal(pages_that_a_child_lacks(base, page), 0);

	/* A range that fails half way hides nothing. */
	munmap(base + page, size - page);
	expect_null(ibv_reg_mr(mock.pd, base, 2 * page, 0), ENOMEM);
	assert_int_equal(pages_that_a_child_lacks(base, page) & 1, 0);
	munmap(base, page);
}

int test_fork(void)
{
	const struct CMUnitTest forking[] = {
		MOCK_TEST(release_decides_where_netlink_is_closed),
		MOCK_TEST(overlapping_registrations_are_counted_by_page),
	};

	return cmocka_run_group_tests(forking, NULL, NULL);
}
