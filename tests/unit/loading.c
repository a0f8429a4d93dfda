// SPDX-License-Identifier: BSD-2-Clause
/* Discovery, plugin loading and context import. */
#include <dlfcn.h>
#include <endian.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/mock.h"

static void devices_with_a_provider_are_listed_in_order(void **state)
{
	int count;
	struct ibv_device **list = ibv_get_device_list(&count);

	assert_int_equal(count, 2);
	assert_ptr_equal(list[0], mock.context->device);
	assert_string_equal(list[1]->name, "old0");
	assert_null(list[2]);
	assert_int_equal(list[0]->node_type, IBV_NODE_CA);
	assert_int_equal(list[0]->transport_type, IBV_TRANSPORT_IB);
	assert_int_equal(be64toh(ibv_get_device_guid(list[0])), 0x0102030405060708);
	assert_int_equal(vb_device_abi_version(list[0]), 3);
	assert_int_equal(mock.last.driver_id, 77);
	ibv_free_device_list(list);
}

static void missing_and_broken_plugins_are_named(void **state)
{
	mock_set_present("broken0", false);
	ibv_free_device_list(ibv_get_device_list(NULL));
	expect_rule("provider-missing");
	expect_diagnostic("orphan_0", "no rdma-core was found", "ibverbs-providers", "orphan.so");

	mock_set_present("broken0", true);
	mock_set_present("orphan_0", false);
	ibv_free_device_list(ibv_get_device_list(NULL));
	expect_rule("provider-unusable");
	expect_diagnostic("broken0", "broken.so");
	mock_set_present("orphan_0", true);
}

static int count_builtin_plugin(struct dl_phdr_info *library, size_t size, void *count)
{
	*(int *)count += !!strstr(library->dlpi_name, "/anyverbs/providers/");
	return 0;
}

static void plugins_that_match_nothing_stay_unloaded(void **state)
{
	int count = 0;

	dl_iterate_phdr(count_builtin_plugin, &count);
	assert_int_equal(count, 0);
}

static void older_table_keeps_its_slots_and_gains_defaults(void **state)
{
	struct ibv_context *old = mock_open("old0");
	struct ibv_comp_cntr_caps caps;
	uint64_t speed;

	expect_ok(ibv_query_port_speed(old, 1, &speed));
	assert_int_equal(speed, 1234);
	expect_ok(ibv_query_comp_cntr_caps(old, &caps));
	expect_method(0, 8, POINTER(0, 4), POINTER(1, 8), POINTER(2, 4));
	expect_null(ibv_create_cq(old, 1, NULL, NULL, 0), EOPNOTSUPP);
	expect_diagnostic("ibv_create_cq", "old0");
	expect_ok(ibv_close_device(old));
}

static void library_recognises_its_own_contexts(void **state)
{
	void *plugin = dlopen(PLUGIN_DIR "/mock.so", RTLD_NOW);
	struct ibv_context *old = mock_open("old0");
	struct ibv_device foreign_device = { .name = "mock0" };
	struct ibv_context foreign = { .device = &foreign_device };

	assert_ptr_equal(vb_context_provider(mock.context), dlsym(plugin, "vb_provider_mock"));
	assert_ptr_not_equal(vb_context_provider(old), vb_context_provider(mock.context));
	assert_null(vb_context_provider(&foreign));
	expect_null(ibv_open_device(&foreign_device), EINVAL);
	expect_ok(ibv_close_device(old));
	dlclose(plugin);
}

static void open_device_outlives_its_removal(void **state)
{
	struct ibv_context *old = mock_open("old0");
	int count;

	mock_set_present("old0", false);
	ibv_free_device_list(ibv_get_device_list(&count));
	mock_set_present("old0", true);
	assert_int_equal(count, 1);
	assert_string_equal(ibv_get_device_name(old->device), "old0");
	expect_ok(ibv_close_device(old));
}

static void importer_insists_on_its_own_event_descriptor(void **state)
{
	struct ibv_context *imported;
	struct ibv_cq *cq;

	assert_int_equal(mock_attr(7)->sent.flags, 0); /* the opener's CQ */
	imported = ibv_import_device(dup(mock.context->cmd_fd));
	assert_non_null(imported);
	assert_int_equal(imported->num_comp_vectors, 2);
	cq = ibv_create_cq(imported, 1, NULL, NULL, 0);
	assert_int_equal(mock_attr(7)->sent.data, imported->async_fd);
	assert_int_equal(mock_attr(7)->sent.flags, UVERBS_ATTR_F_MANDATORY);
	expect_ok(ibv_destroy_cq(cq));
	expect_ok(ibv_close_device(imported));
}

static void failed_import_leaves_the_descriptor_open(void **state)
{
	int other = open("/dev/zero", O_RDONLY), copy = dup(mock.context->cmd_fd);

	expect_null(ibv_import_device(mock.async_writer), EINVAL);
	expect_null(ibv_import_device(other), ENODEV);
	mock_refuse(EOPNOTSUPP);
	expect_null(ibv_import_device(copy), EOPNOTSUPP);
	expect_method(0, 4, POINTER(0, 4), POINTER(1, 8));
	expect_ok(close(other));
	expect_ok(close(copy));
}

static void only_a_handle_that_exists_imports_a_pd(void **state)
{
	const uint32_t handles[] = { 5, 9 }, count = 2;
	struct ibv_pd *pd;

	mock_reply(1, &count, sizeof(count));
	mock_reply(2, handles, sizeof(handles));
	pd = ibv_import_pd(mock.context, 9);
	assert_non_null(pd);
	assert_int_equal(pd->handle, 9);
	ibv_unimport_pd(pd);
	expect_method(0, 1, VALUE(0, 8, 1), POINTER(1, 4), POINTER(2, 65532));
	expect_null(ibv_import_pd(mock.context, 7), ENOENT);
	expect_rule("import-bad-handle");
}

int test_loading(void)
{
	const struct CMUnitTest loading[] = {
		MOCK_TEST(devices_with_a_provider_are_listed_in_order),
		MOCK_TEST(missing_and_broken_plugins_are_named),
		MOCK_TEST(plugins_that_match_nothing_stay_unloaded),
		MOCK_TEST(older_table_keeps_its_slots_and_gains_defaults),
		MOCK_TEST(library_recognises_its_own_contexts),
		MOCK_TEST(open_device_outlives_its_removal),
		MOCK_TEST(importer_insists_on_its_own_event_descriptor),
		MOCK_TEST(failed_import_leaves_the_descriptor_open),
		MOCK_TEST(only_a_handle_that_exists_imports_a_pd),
	};

	return cmocka_run_group_tests(loading, NULL, NULL);
}
