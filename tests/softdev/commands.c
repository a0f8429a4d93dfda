// SPDX-License-Identifier: BSD-2-Clause
/* Malformed uverbs commands get the kernel's errno and an explanation, and change nothing. */
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "tests/softdev/raw.h"
#include "tests/support/random.h"

static int fd;

static int open_context(void **state)
{
	fd = raw_open();
	return 0;
}

static int close_context(void **state)
{
	return close(fd);
}

static void start_query_port(struct method *method, void *response)
{
	method_start(method, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT);
	method_add(method, UVERBS_ATTR_QUERY_PORT_PORT_NUM, sizeof(uint64_t), 1);
	method_add(method, UVERBS_ATTR_QUERY_PORT_RESP, sizeof(struct kabi_query_port_resp_ex),
		   (uintptr_t)response);
}

static void ioctl_header_is_checked(void **state)
{
	struct kabi_query_port_resp_ex port;
	struct method good, method;

	start_query_port(&good, &port);
	method = good;
	method.header.length--;
	expect_refusal(method_send(fd, &method), EINVAL, "ioctl-length");
	method = good;
	method.header.reserved2 = 1;
	expect_refusal(method_send(fd, &method), EPROTONOSUPPORT, "ioctl-reserved");
	method = good;
	method.header.driver_id = RDMA_DRIVER_MLX5;
	expect_refusal(method_send(fd, &method), EINVAL, "ioctl-driver-id");
	method = good;
	method.header.method_id = 99;
	expect_refusal(method_send(fd, &method), EPROTONOSUPPORT, "method-unknown");
	expect_refusal(method_send(fd, forbidden_page()), EFAULT, "command-unreadable");
	expect_error(ioctl(fd, TIOCGWINSZ, &port) ? errno : 0, ENOTTY);
}

/* Servers block every signal on their workers. The last address is not even a canonical one. */
static void bad_pointers_fail_whatever_is_blocked(void **state)
{
	const uint64_t addresses[] = { (uintptr_t)forbidden_page(), 8, -4096, 0x5a5a5a5a5a5a5a5a };
	sigset_t all, before, after;
	struct method method;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		void *bad = u64_to_pointer(addresses[i]);

		expect_refusal(method_send(fd, bad), EFAULT, "command-unreadable");
		start_query_port(&method, bad);
		expect_refusal(method_send(fd, &method), EFAULT, "response-unwritable");
	}
	pthread_sigmask(SIG_SETMASK, &before, &after);
	assert_true(sigismember(&after, SIGSEGV));
}

static void attributes_are_checked(void **state)
{
	struct kabi_query_port_resp_ex port = { 0 };
	struct method good, method;

	start_query_port(&good, &port);
	method = good;
	method_add(&method, 77, 0, 0);
	expect_refusal(method_send(fd, &method), EPROTONOSUPPORT, "attribute-unknown");
	method.attrs[2].flags = 0;
	expect_ok(method_send(fd, &method));
	assert_int_equal(port.legacy_resp.max_msg_sz, 1 << 30);
	assert_true(method.attrs[1].flags & UVERBS_ATTR_F_VALID_OUTPUT);

	method.attrs[2] = method.attrs[0];
	expect_refusal(method_send(fd, &method), EINVAL, "attribute-repeated");
	method = good;
	method.attrs[0].len = 4;
	expect_refusal(method_send(fd, &method), EINVAL, "attribute-length");
	method = good;
	method.attrs[0].attr_data.reserved = 1;
	expect_refusal(method_send(fd, &method), EINVAL, "attribute-reserved");
	method = good;
	method.attrs[1] = (struct ib_uverbs_attr){ .attr_id = 77 };
	expect_refusal(method_send(fd, &method), EINVAL, "attribute-missing");
	start_query_port(&method, forbidden_page());
	expect_refusal(method_send(fd, &method), EFAULT, "response-unwritable");
}

static void rdma_cores_probe_gets_enospc_in_silence(void **state)
{
	int fresh = open(DEVICE_PATH, O_RDWR);
	struct method method;

	method_start(&method, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
	method_add(&method, UVERBS_ATTR_WRITE_CMD, sizeof(uint64_t),
		   IB_USER_VERBS_CMD_QUERY_DEVICE);
	expect_refusal(method_send(fresh, &method), ENOSPC, "");
	close(fresh);
}

static void context_is_made_once_and_first(void **state)
{
	struct ib_uverbs_get_context request = { 0 };
	struct ib_uverbs_get_context_resp response = { 0 };
	int fresh = open(DEVICE_PATH, O_RDWR);
	struct kabi_query_port_resp_ex port;
	struct method method;

	start_query_port(&method, &port);
	expect_refusal(method_send(fresh, &method), EINVAL, "context-not-created");
	expect_ok(raw_command(fresh, IB_USER_VERBS_CMD_GET_CONTEXT, &request, sizeof(request),
			      &response, sizeof(response)));
	assert_false(is_readable(response.async_fd, 0));
	assert_return_code(close(response.async_fd), errno);
	expect_ok(method_send(fresh, &method));
	method_start(&method, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT);
	expect_refusal(method_send(fresh, &method), EINVAL, "context-exists");
	close(fresh);
}

static void written_lengths_are_checked(void **state)
{
	struct ib_uverbs_query_port_resp port;
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response, port_num, extra;
	} command = { { IB_USER_VERBS_CMD_QUERY_PORT, 6, sizeof(port) / 4 }, (uintptr_t)&port };

	*(uint8_t *)&command.port_num = 1;
	expect_ok(raw_write(fd, &command, 24));
	expect_refusal(raw_write(fd, &command, 4), EINVAL, "command-length");
	expect_refusal(raw_write(fd, &command, 32), EINVAL, "command-length");
	expect_refusal(raw_write(fd, forbidden_page(), 24), EFAULT, "command-unreadable");
	command.header.in_words = 4;
	expect_refusal(raw_write(fd, &command, 16), ENOSPC, "command-short");
	command.header.in_words = 8;
	expect_ok(raw_write(fd, &command, 32));
	command.extra = 1;
	expect_refusal(raw_write(fd, &command, 32), EOPNOTSUPP, "command-unknown-fields");
	command.header.out_words--;
	expect_refusal(raw_write(fd, &command, 32), ENOSPC, "command-short");
	command.header.command = IB_USER_VERBS_CMD_PEEK_CQ;
	expect_refusal(raw_write(fd, &command, 32), EOPNOTSUPP, "command-unknown");
	command.header.command = 0x100;
	expect_refusal(raw_write(fd, &command, 32), EINVAL, "command-unknown");
}

static void extended_response_is_cut_to_fit(void **state)
{
	const size_t fitted = offsetof(struct ib_uverbs_ex_query_device_resp, odp_caps);
	struct ib_uverbs_ex_query_device_resp device = { .odp_caps.general_caps = 42 };
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_ex_cmd_hdr more;
		struct ib_uverbs_ex_query_device request;
	} command = {
		{ IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE, 1,
		  fitted / 8 },
		{ (uintptr_t)&device },
	};

	expect_ok(raw_write(fd, &command, sizeof(command)));
	assert_int_equal(device.response_length, fitted);
	assert_int_equal(device.base.phys_port_cnt, 1);
	assert_int_equal(device.odp_caps.general_caps, 42);
	command.more.response = 0;
	expect_refusal(raw_write(fd, &command, sizeof(command)), EINVAL, "command-header");
}

static void handles_are_checked(void **state)
{
	uint32_t pd = raw_alloc_pd(fd), mr;

	expect_ok(raw_reg_mr(fd, pd, &fd, sizeof(fd), 0, &mr));
	expect_refusal(raw_dealloc_pd(fd, pd), EBUSY, "object-busy");
	expect_refusal(raw_dealloc_pd(fd, mr), EINVAL, "handle-wrong-kind");
	expect_refusal(raw_dealloc_pd(fd, 12345), ENOENT, "handle-unknown");
	expect_ok(raw_command(fd, IB_USER_VERBS_CMD_DEREG_MR, &mr, sizeof(mr), NULL, 0));
	expect_ok(raw_dealloc_pd(fd, pd));
	expect_refusal(raw_dealloc_pd(fd, pd), ENOENT, "handle-unknown");
}

static void object_whose_response_is_lost_is_undone(void **state)
{
	struct ib_uverbs_reg_mr request = { .start = (uintptr_t)&fd,
					    .length = sizeof(fd),
					    .hca_va = (uintptr_t)&fd,
					    .pd_handle = raw_alloc_pd(fd) };

	expect_refusal(raw_command(fd, IB_USER_VERBS_CMD_REG_MR, &request, sizeof(request),
				   forbidden_page(), sizeof(struct ib_uverbs_reg_mr_resp)),
		       EFAULT, "response-unwritable");
	assert_int_equal(raw_count_objects(fd, UVERBS_OBJECT_MR), 0);
	expect_ok(raw_dealloc_pd(fd, request.pd_handle));
}

static void registration_checks_memory_as_pinning_would(void **state)
{
	size_t page = getpagesize();
	char *memory = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint32_t pd = raw_alloc_pd(fd), mr;

	munmap(memory + page, page);
	expect_refusal(raw_reg_mr(fd, pd, memory, page + 1, 0, &mr), EFAULT, "mr-range-unmapped");
	expect_refusal(raw_reg_mr(fd, pd, memory, page, IB_UVERBS_ACCESS_LOCAL_WRITE, &mr), EFAULT,
		       "mr-range-unmapped");
	expect_refusal(raw_reg_mr(fd, pd, memory, page, IB_UVERBS_ACCESS_REMOTE_WRITE, &mr), EINVAL,
		       "mr-access-needs-local-write");
	expect_refusal(raw_reg_mr(fd, pd, memory, 0, 0, &mr), EINVAL, "mr-length-range");
	expect_ok(raw_reg_mr(fd, pd, memory, page, 0, &mr));
	expect_ok(raw_reg_mr(fd, pd, memory, 2 * page, IB_UVERBS_ACCESS_ON_DEMAND, &mr));
	munmap(memory, page);
}

static void absent_features_say_why(void **state)
{
	struct ib_uverbs_cmd_hdr wq = { IB_USER_VERBS_CMD_FLAG_EXTENDED |
					IB_USER_VERBS_EX_CMD_CREATE_WQ };
	struct method method;

	expect_refusal(raw_write(fd, &wq, sizeof(wq)), EOPNOTSUPP, "verb-unsupported");
	method_start(&method, KABI_OBJECT_DMAH, KABI_METHOD_DMAH_ALLOC);
	expect_refusal(method_send(fd, &method), EOPNOTSUPP, "verb-unsupported");
}

/* Every pointer that the device may write through leads here, or to nothing. */
static uint64_t scratch[(1 << 17) / sizeof(uint64_t)];

/* Mostly small numbers, so that handles, types and sizes are often valid. */
static uint32_t random_word(struct random *random)
{
	uint64_t choice = random_below(random, 16);

	if (choice < 8)
		return 0;
	if (choice < 14)
		return random_below(random, 12);
	return choice == 14 ? UINT32_MAX : random_below(random, 300);
}

static int send_random_method(struct random *random)
{
	static const uint16_t lengths[] = { 0, 0, 4, 4, 8, 8, 20, 48 };
	struct method method;

	method_start(&method, random_below(random, 20), random_below(random, 9));
	for (int i = 0, count = random_below(random, 15); i < count; i++) {
		uint16_t length = lengths[random_below(random, ARRAY_SIZE(lengths))];
		uint16_t id = random_below(random, 8) ? i : 0x1000 + (int)random_below(random, 3);
		uint64_t data = length > 8 ? (uintptr_t)scratch : random_word(random);

		method_add(&method, id, length, data)->flags = 0;
	}
	return method_send(fd, &method);
}

static int send_random_command(struct random *random)
{
	uint32_t words[34];
	size_t count = 1 + random_below(random, ARRAY_SIZE(words));
	uint32_t number = random_below(random, IB_USER_VERBS_CMD_OPEN_QP + 1);
	bool responds = count >= 2 && random_below(random, 4);

	for (size_t i = 0; i < count; i++)
		words[i] = random_word(random);
	/* These would leave descriptors open. */
	if (number == IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL)
		number = IB_USER_VERBS_CMD_ALLOC_PD;
	words[1] = 0; /* so that the first two words are no pointer by accident */
	return raw_command(fd, number, words, count * 4, responds ? scratch : NULL, 256);
}

static void random_commands_succeed_or_are_explained(void **state)
{
	struct random random = { random_seed() };
	int successes = 0;

	for (int round = 0; round < 40000; round++) {
		int err;

		diagnostics_mark();
		err = round % 2 ? send_random_method(&random) : send_random_command(&random);
		successes += !err;
		/* An empty GID slot and the probe for INVOKE_WRITE are silent by design. */
		check(!err || *diagnostics_rule() || err == ENODATA || err == ENOSPC,
		      "round %d of seed %ju: %s came with no explanation", round,
		      (uintmax_t)random_seed(), strerror(err));
	}
	assert_in_range(successes, 500, 20000);
	assert_int_not_equal(raw_count_objects(fd, UVERBS_OBJECT_CQ), 0);
	expect_ok(raw_dealloc_pd(fd, raw_alloc_pd(fd)));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_context, close_context)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(ioctl_header_is_checked),
		TEST(bad_pointers_fail_whatever_is_blocked),
		TEST(attributes_are_checked),
		TEST(rdma_cores_probe_gets_enospc_in_silence),
		TEST(context_is_made_once_and_first),
		TEST(written_lengths_are_checked),
		TEST(extended_response_is_cut_to_fit),
		TEST(handles_are_checked),
		TEST(object_whose_response_is_lost_is_undone),
		TEST(registration_checks_memory_as_pinning_would),
		TEST(absent_features_say_why),
		TEST(random_commands_succeed_or_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
