#include "daemon/commands/signals.h"
#include "common/store/store.h"
#include <errno.h>
#include <sys/signalfd.h>

#define STOP_VALUE STORE_APPLICATION_ID

struct error *signals_open(sigset_t *before, int *out_fd)
{
	static const int wanted[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		sigaddset(&set, wanted[i]);
	*out_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (*out_fd < 0)
		return error_errno(errno, "signalfd");
	// A write that would raise one of these fails instead, or goes through.
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigaddset(&set, SIGTTOU);
	sigaddset(&set, SIGCONT); // It still continues pmpd. The tracer has a handler for it.
	pthread_sigmask(SIG_BLOCK, &set, before);
	// If it was left ignored, no child could be waited for.
	signal(SIGCHLD, SIG_DFL);
	return NULL;
}

bool signals_next(int fd, struct signal_event *out)
{
	struct signalfd_siginfo info;
	if (read(fd, &info, sizeof info) != sizeof info)
		return false;
	*out = (struct signal_event){
		.number = (int)info.ssi_signo,
		.from_terminal = info.ssi_code == SI_KERNEL,
		.from_stop = info.ssi_code == SI_QUEUE && info.ssi_int == STOP_VALUE,
	};
	return true;
}

bool signals_send_stop(pid_t recorder)
{
	// One that was suspended with Ctrl-Z has to run in order to finish.
	return sigqueue(recorder, SIGTERM, (union sigval){ .sival_int = STOP_VALUE }) == 0 &&
	       kill(recorder, SIGCONT) == 0;
}
