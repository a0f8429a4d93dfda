/* SPDX-License-Identifier: BSD-2-Clause */
/* Starting a library's own thread inside somebody else's program. */
#ifndef COMMON_THREAD_H
#define COMMON_THREAD_H

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

struct thread_launch {
	const char *name;
	void *(*run)(void *argument);
	void *argument;
	sem_t running;
};

static inline void *thread_enter(void *pointer)
{
	struct thread_launch *launch = pointer;
	void *(*run)(void *) = launch->run;
	void *argument = launch->argument;

	pthread_setname_np(pthread_self(), launch->name);
	sem_post(&launch->running); /* launch is gone after this */
	return run(argument);
}

/*
 * Returns once the thread is running, because the program may fork next. A thread allocates as it
 * starts, and AddressSanitizer's allocator would stay locked in the child.
 */
static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
			       void *argument)
{
	struct thread_launch launch = { .name = name, .run = run, .argument = argument };
	sigset_t blocked, previous;
	int cancel_state, err;

	/* The program's signals are for its own threads. A fault in ours must still be reported. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);

	sem_init(&launch.running, 0, 0);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_sigmask(SIG_SETMASK, &blocked, &previous);
	err = pthread_create(thread, NULL, thread_enter, &launch);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	while (!err && sem_wait(&launch.running))
		;
	pthread_setcancelstate(cancel_state, NULL);
	sem_destroy(&launch.running);
	return err;
}

#endif
