/* SPDX-License-Identifier: BSD-2-Clause */
/* A second process or thread, and a control channel to it. */
#ifndef TESTS_SUPPORT_PEER_H
#define TESTS_SUPPORT_PEER_H

#include <pthread.h>
#include <stdint.h>
#include <sys/types.h>

/* Each side holds one, which stands for the other side. */
struct peer {
	int fd;
	pid_t pid; /* 0 for a thread, and on the side that was started */
	pthread_t thread;
};

/* It may use cmocka's assertions. What it owns (cleanup.h) is destroyed when it returns. */
typedef void peer_function(struct peer *parent, void *argument);

/* A process started here dies with the thread that started it. */
void peer_fork(struct peer *peer, peer_function *function, void *argument);
void peer_start_thread(struct peer *peer, peer_function *function, void *argument);

/* Waits for the peer, and fails if it did. */
void peer_join(struct peer *peer);

/* Ends a process with SIGKILL, and waits for it. */
void peer_kill(struct peer *peer);

/* These fail if the other side has ended or stays silent. */
void peer_send(struct peer *peer, const void *data, size_t size);
void peer_receive(struct peer *peer, void *data, size_t size);
void peer_send_fd(struct peer *peer, int fd);
int peer_receive_fd(struct peer *peer);

/* Returns once both sides have called it. */
void peer_meet(struct peer *peer);

#endif
