// SPDX-License-Identifier: BSD-2-Clause
/* One process makes a UMEM and a CQ; another imports the device and works with them. */
#include <sys/mman.h>
#include <unistd.h>

#include "firmware.h"
#include "tests/support/peer.h"

enum {
	DATA = 2048, /* a free part of the rings' UMEM */
	SIZE = 512,
};

struct exports {
	uint8_t umem[8], cq[32];
	uint32_t cqn;
};

struct maker {
	struct adapter adapter;
	struct rings rings;
	struct object cq;
};

struct importer {
	struct peer maker;
	struct exports exports;
	struct adapter adapter;
	struct mlx5dv_devx_umem *umem;
	struct object cq;
};

static void make_and_export(struct peer *importer, struct maker *maker)
{
	void *memory = test_memory(QUEUE_MEMORY); /* first, so that it outlasts the context */
	struct exports exports;

	maker->adapter = adapter_open();
	maker->rings = rings_in(&maker->adapter, memory);
	maker->cq =
		create(&maker->adapter, cq_command(&maker->adapter, maker->rings.umem->umem_id));
	exports.cqn = maker->cq.number;
	expect_ok(mlx5dv_devx_umem_export(maker->rings.umem, exports.umem));
	expect_ok(mlx5dv_devx_obj_export(maker->cq.handle, exports.cq));
	peer_send_fd(importer, maker->adapter.context->cmd_fd);
	peer_send(importer, &exports, sizeof(exports));
}

/* Leaves the UMEM and the CQ to the importer. */
static void let_go(struct maker *maker)
{
	cleanup_forget(maker->cq.handle);
	cleanup_forget(maker->rings.umem);
	mlx5dv_devx_obj_unimport(maker->cq.handle);
	mlx5dv_devx_umem_unimport(maker->rings.umem);
}

static void import(struct importer *importer, peer_function *maker)
{
	struct ibv_context *context;

	peer_fork(&importer->maker, maker, NULL);
	context = own(ibv_import_device(peer_receive_fd(&importer->maker)));
	peer_receive(&importer->maker, &importer->exports, sizeof(importer->exports));
	importer->adapter = adapter_of(context);
	importer->umem = mlx5dv_devx_umem_import(context, importer->exports.umem);
	importer->cq.handle = mlx5dv_devx_obj_import(context, importer->exports.cq);
	importer->cq.number = importer->exports.cqn;
	assert_true(importer->umem && importer->cq.handle);
	assert_int_equal(query(importer->cq, QUERY_CQ).bytes[CQC + 12], __builtin_ctz(DEPTH));
}

static void destroy_imports(struct importer *importer)
{
	struct mlx5dv_devx_obj *stale =
		mlx5dv_devx_obj_import(importer->adapter.context, importer->exports.cq);
	struct box in = command(QUERY_CQ, importer->cq.number), out;

	expect_error(mlx5dv_devx_umem_dereg(importer->umem), EBUSY);
	expect_ok(mlx5dv_devx_obj_destroy(importer->cq.handle));
	expect_ok(mlx5dv_devx_umem_dereg(importer->umem));
	expect_error(mlx5dv_devx_obj_query(stale, in.bytes, 16, out.bytes, BOX_SIZE), ENOENT);
	mlx5dv_devx_obj_unimport(stale);
}

/* A QP that is connected to itself, and a key to the whole UMEM. */
static void build(struct importer *importer, struct object *qp, struct object *mkey)
{
	struct adapter *adapter = &importer->adapter;
	uint32_t umem = importer->umem->umem_id;

	*mkey = create(adapter, mkey_command(adapter->pdn, umem, 0, QUEUE_MEMORY));
	*qp = create(adapter, qp_command(adapter, umem, importer->cq.number));
	qp_connect(adapter, *qp, qp->number);
	assert_int_equal(qp_state(*qp), 3);
}

static void drive_the_importers_qp(struct peer *importer, void *argument)
{
	struct maker maker;
	uint32_t numbers[2];
	struct ibv_sge to;

	make_and_export(importer, &maker);
	peer_receive(importer, numbers, sizeof(numbers));
	to = (struct ibv_sge){ DATA + SIZE, SIZE, numbers[1] << 8 | KEY_TAG };
	fill_pattern(maker.rings.memory + DATA, SIZE, 1);
	post_request(&maker.rings, numbers[0], MLX5_OPCODE_RDMA_WRITE,
		     (struct ibv_sge){ DATA, SIZE, to.lkey }, &to);
	await_cqe(&maker.rings, MLX5_CQE_REQ);
	expect_pattern(maker.rings.memory + to.addr, SIZE, 1);
	let_go(&maker);
	peer_meet(importer);

	/* The importer has destroyed everything, so a queue that still ran would fault. */
	peer_meet(importer);
	expect_ok(mprotect(maker.rings.memory, QUEUE_MEMORY, PROT_NONE));
	sleep_ms(QUIET_MS);
}

static void a_qp_built_on_an_imported_umem_runs_in_that_memory(void **state)
{
	struct importer importer;
	struct object qp, mkey;
	struct box in;

	import(&importer, drive_the_importers_qp);
	build(&importer, &qp, &mkey);
	peer_send(&importer.maker, (uint32_t[]){ qp.number, mkey.number }, 2 * sizeof(uint32_t));
	peer_meet(&importer.maker);
	assert_int_equal(get(query(importer.cq, QUERY_CQ).bytes, CQC + 45, 3), 1);

	in = mkey_command(importer.adapter.pdn, importer.umem->umem_id, 0, QUEUE_MEMORY + 1);
	expect_refusal(&importer.adapter, in, BAD_PARAMETER, "devx-explained-by-host");
	expect_diagnostic("12289 bytes");
	cleanup_now(qp.handle);
	cleanup_now(mkey.handle);
	destroy_imports(&importer);
	peer_meet(&importer.maker);
	peer_join(&importer.maker);
}

static void export_and_wait(struct peer *importer, void *argument)
{
	struct maker maker;

	make_and_export(importer, &maker);
	peer_meet(importer);
	let_go(&maker);
}

static void outlive_the_maker(bool killed)
{
	struct object qp, mkey, later_qp, later_mkey;
	struct importer importer;

	import(&importer, export_and_wait);
	build(&importer, &qp, &mkey);
	if (killed) {
		peer_kill(&importer.maker);
	} else {
		peer_meet(&importer.maker);
		peer_join(&importer.maker);
	}
	assert_int_equal(query(importer.cq, QUERY_CQ).bytes[CQC + 12], __builtin_ctz(DEPTH));
	assert_int_equal(get(query(mkey, QUERY_MKEY).bytes, MKC + 24, 8), QUEUE_MEMORY);
	assert_int_equal(qp_state(qp), 3);
	diagnostics_mark();
	build(&importer, &later_qp, &later_mkey);
	assert_string_equal(diagnostics_rule(), "devx-queue-idle");
	cleanup_now(later_qp.handle);
	cleanup_now(later_mkey.handle);
	cleanup_now(qp.handle);
	cleanup_now(mkey.handle);
	destroy_imports(&importer);
}

static void objects_outlive_a_maker_that_is_killed(void **state)
{
	outlive_the_maker(true);
}

static void objects_outlive_a_maker_that_closes_the_device(void **state)
{
	outlive_the_maker(false);
}

static void leave_a_qp_on_a_verbs_cq(struct peer *importer, void *argument)
{
	struct mlx5dv_cq direct = { 0 };
	struct maker maker;
	struct ibv_cq *cq;
	struct object qp;
	uint8_t blob[32];

	make_and_export(importer, &maker);
	cq = ibv_create_cq(maker.adapter.context, 8, NULL, NULL, 0);
	expect_ok(mlx5dv_init_obj(&(struct mlx5dv_obj){ .cq = { cq, &direct } }, MLX5DV_OBJ_CQ));
	qp = create(&maker.adapter,
		    qp_command(&maker.adapter, maker.rings.umem->umem_id, direct.cqn));
	expect_error(ibv_destroy_cq(cq), EBUSY);
	expect_ok(mlx5dv_devx_obj_export(qp.handle, blob));
	peer_send(importer, blob, sizeof(blob));
	peer_meet(importer);
	expect_ok(ibv_destroy_cq(cq));
	cleanup_forget(qp.handle);
	mlx5dv_devx_obj_unimport(qp.handle);
	let_go(&maker);
}

static void destroying_an_imported_qp_frees_its_makers_cq(void **state)
{
	struct importer importer;
	uint8_t blob[32];

	import(&importer, leave_a_qp_on_a_verbs_cq);
	peer_receive(&importer.maker, blob, sizeof(blob));
	expect_ok(mlx5dv_devx_obj_destroy(mlx5dv_devx_obj_import(importer.adapter.context, blob)));
	peer_meet(&importer.maker);
	peer_join(&importer.maker);
	destroy_imports(&importer);
}

static void a_qp_needs_its_cq_in_the_same_process(void **state)
{
	struct importer importer;
	struct rings rings;

	import(&importer, export_and_wait);
	rings = rings_make(&importer.adapter);
	expect_refusal(&importer.adapter,
		       qp_command(&importer.adapter, rings.umem->umem_id, importer.cq.number),
		       BAD_RESOURCE_STATE, "devx-queues-apart");
	destroy_imports(&importer);
	peer_kill(&importer.maker);
}

static void a_handle_means_nothing_in_another_context(void **state)
{
	struct adapter other = adapter_open();
	struct mlx5dv_devx_umem *umem;
	struct importer importer;

	import(&importer, export_and_wait);
	umem = mlx5dv_devx_umem_import(other.context, importer.exports.umem);
	expect_error(mlx5dv_devx_umem_dereg(umem), ENOENT);
	mlx5dv_devx_umem_unimport(umem);
	destroy_imports(&importer);
	peer_kill(&importer.maker);
}

int main(int argc, char **argv)
{
	static const struct CMUnitTest tests[] = {
		DEVX_TEST(a_qp_built_on_an_imported_umem_runs_in_that_memory),
		DEVX_TEST(objects_outlive_a_maker_that_is_killed),
		DEVX_TEST(objects_outlive_a_maker_that_closes_the_device),
		DEVX_TEST(destroying_an_imported_qp_frees_its_makers_cq),
		DEVX_TEST(a_qp_needs_its_cq_in_the_same_process),
		DEVX_TEST(a_handle_means_nothing_in_another_context),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
