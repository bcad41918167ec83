// bare_calls PID...: makes only the system calls that sampling these processes at 19 Hz cannot do
// without. It parses, unwinds and stores nothing, and spends nothing on finding which thread has
// woken.
//
// A process's CPU clock is read twice a second, or at every tick if its threads keep waking. A busy
// thread is sampled at every tick. One that is seen to wake is taken to do so once a second.
#include "program.h"
#include <dirent.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
	RATE_HZ = 19,
	STACK_BYTES = 8192,
	MOST_THREADS = 1 << 18,
};

static struct thread {
	pid_t pid, tid;
	long long cpu_ns;
	int schedstat, stat, io, syscall, timer;
	void *sp; // Of a sleeper. NULL if it is busy.
} threads[MOST_THREADS];
static size_t count;
static char text[STACK_BYTES];

static int open_file(const struct thread *thread, const char *name)
{
	snprintf(text, sizeof text, "/proc/%d/task/%d/%s", thread->pid, thread->tid, name);
	return open(text, O_RDONLY);
}

static void read_file(int fd)
{
	ssize_t size = pread(fd, text, sizeof text - 1, 0);
	CHECK(size > 0);
	text[size] = '\0';
}

static long long cpu_ns(const struct thread *thread)
{
	int fd = open_file(thread, "schedstat");
	read_file(fd);
	close(fd);
	return strtoll(text, NULL, 10);
}

static void add_threads(pid_t pid)
{
	snprintf(text, sizeof text, "/proc/%d/task", pid);
	DIR *listing = opendir(text);
	CHECK(listing);
	for (const struct dirent *entry; (entry = readdir(listing)) && count < MOST_THREADS;) {
		threads[count] = (struct thread){ pid, (pid_t)strtol(entry->d_name, NULL, 10) };
		if (!threads[count].tid)
			continue;
		threads[count].cpu_ns = cpu_ns(&threads[count]);
		count++;
	}
	closedir(listing);
}

static void prepare(struct thread *thread, bool is_busy)
{
	thread->schedstat = open_file(thread, "schedstat");
	thread->stat = open_file(thread, "stat");
	thread->io = open_file(thread, "io");
	if (!is_busy) {
		thread->syscall = open_file(thread, "syscall");
		do
			read_file(thread->syscall);
		while (sscanf(text, "%*d %*p %*p %*p %*p %*p %*p %p", &thread->sp) != 1);
		return;
	}
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof attr,
					.config = PERF_COUNT_SW_TASK_CLOCK,
					.sample_period = 20000,
					.sample_type = PERF_SAMPLE_STACK_USER,
					.sample_stack_user = STACK_BYTES,
					.disabled = 1 };
	thread->timer = (int)syscall(SYS_perf_event_open, &attr, thread->tid, -1, -1, 0);
	size_t ring_bytes = (size_t)5 * getpagesize();
	CHECK(mmap(NULL, ring_bytes, PROT_READ, MAP_SHARED, thread->timer, 0) != MAP_FAILED);
}

static void sample(const struct thread *thread)
{
	read_file(thread->schedstat);
	read_file(thread->stat);
	read_file(thread->io);
	if (!thread->sp) {
		CHECK(!ioctl(thread->timer, PERF_EVENT_IOC_REFRESH, 1));
		return;
	}
	read_file(thread->syscall);
	CHECK(process_vm_readv(thread->tid, &(struct iovec){ text, sizeof text }, 1,
			       &(struct iovec){ thread->sp, sizeof text }, 1, 0) > 0);
	read_file(thread->schedstat);
}

int main(int argc, char **argv)
{
	static clockid_t clocks[MOST_THREADS];
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	for (int i = 1; i < argc; i++) {
		add_threads((pid_t)argument(argc, argv, i, 0));
		CHECK(!clock_getcpuclockid((pid_t)argument(argc, argv, i, 0), &clocks[i]));
	}
	sleep(2);
	size_t active = 0;
	bool has_wakers = false;
	for (struct thread *thread = threads; thread < threads + count; thread++) {
		long long ran_ns = cpu_ns(thread) - thread->cpu_ns;
		if (!ran_ns)
			continue;
		prepare(thread, ran_ns > 2000000);
		has_wakers |= thread->sp != NULL;
		threads[active++] = *thread;
	}
	ready();
	for (size_t tick = 0;; tick++) {
		usleep(1000000 / RATE_HZ);
		for (int i = 1; i < argc && (has_wakers || tick % (RATE_HZ / 2 + 1) == 0); i++)
			now_ns(clocks[i]);
		for (size_t i = 0; i < active; i++)
			if (!threads[i].sp || (i + tick) % RATE_HZ == 0)
				sample(&threads[i]);
	}
}
