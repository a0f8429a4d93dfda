/* SPDX-License-Identifier: BSD-2-Clause */
/* Creates QPs whose completions never carry a payload. */
#ifndef PYVERBS_SCATTER_H
#define PYVERBS_SCATTER_H

#include <stdbool.h>
#include <stdlib.h>

/*
 * mlx5 puts a small payload in the completion, and polling copies it to the request's address. By
 * then Python may have collected the MR and unmapped its memory. The variable is the only switch
 * that reaches rdma_create_qp() too. The user's own value wins, and children inherit nothing.
 */
#define WITHOUT_SCATTER(create)                                                                    \
	({                                                                                         \
		const bool ours =                                                                  \
			!getenv("MLX5_SCATTER_TO_CQE") && !setenv("MLX5_SCATTER_TO_CQE", "0", 0);  \
		const __auto_type result = (create);                                               \
                                                                                                   \
		if (ours)                                                                          \
			unsetenv("MLX5_SCATTER_TO_CQE");                                           \
		result;                                                                            \
	})

#endif
