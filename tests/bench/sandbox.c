// SPDX-License-Identifier: BSD-2-Clause
/* Runs a command with process_vm_writev and process_vm_readv refused, as a container may. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/util.h"

#define REFUSE(call)                                                                               \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),                                           \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

int main(int argc, char **argv)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		REFUSE(SYS_process_vm_writev),
		REFUSE(SYS_process_vm_readv),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (argc < 2)
		errx(2, "usage: sandbox COMMAND [ARG...]");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ ARRAY_SIZE(filter), filter }))
		err(1, "seccomp");
	if (process_vm_writev(getpid(), NULL, 0, NULL, 0, 0) == 0 ||
	    process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) == 0)
		errx(1, "the filter refuses nothing");
	execvp(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
