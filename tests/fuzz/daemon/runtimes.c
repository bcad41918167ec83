// Every frame provider at once. The sleeping threads of a real process, $PMP_FUZZ_PID, are read
// through a target that lies about some words of its memory, and the input chooses which and how.
// Made-up memory would seldom get past a reader's first check.
#include "common/hash.h"
#include "daemon/locals/locals.h"
#include "tests/fuzz/fuzz.h"
#include <glob.h>
#include <stdio.h>

enum {
	STACK_BYTES = 256 << 10
};

static const struct target_ops *honest;
static uint64_t seed, one_in; // 0 tells the truth.

static uint64_t lie(uint64_t address, uint64_t word, uint64_t before, uint64_t dice)
{
	const uint64_t lies[] = { 0,        UINT64_MAX, address - dice % 8 * 8,          before,
				  word + 8, word - 1,   word ^ UINT64_C(1) << dice % 64, dice };
	return lies[dice / 64 % ARRAY_SIZE(lies)];
}

static size_t read_lies(struct target *target, const struct iovec *pieces, size_t count,
			void *buffer)
{
	size_t got = honest->read(target, pieces, count, buffer), at = 0;
	for (const struct iovec *piece = pieces; one_in && piece < pieces + count; piece++) {
		uint64_t word = 0, before = 0, address = (uint64_t)piece->iov_base;
		for (size_t i = 0; i + 8 <= piece->iov_len && at + i + 8 <= got;
		     i += 8, before = word) {
			uint64_t dice = hash_word(seed, address + i);
			memcpy(&word, (char *)buffer + at + i, sizeof word);
			if (dice % one_in == 0)
				memcpy((char *)buffer + at + i,
				       &(uint64_t){ lie(address + i, word, before, dice / one_in) },
				       sizeof word);
		}
		at += piece->iov_len;
	}
	return got;
}

// Returns how many frames a runtime named.
static size_t look_at(struct program *program, pid_t tid, bool still)
{
	struct proc_syscall call;
	AUTO(free) char *text = proc_read_all(tid, "syscall", NULL);
	if (!text || !proc_parse_syscall(text, &call))
		return 0;
	struct capture capture = { 0 };
	registers_set(&capture.registers, REGISTER_SP, call.sp);
	registers_set(&capture.registers, REGISTER_PC, call.pc);
	uint8_t *bytes = capture_reserve(&capture, STACK_BYTES);
	capture.ranges[0].size = target_read(program->target, call.sp, bytes, STACK_BYTES);

	struct snapshot snapshot = { tid };
	snapshot_prepare(program, &snapshot, 1);
	snapshot_note(program, &snapshot, 1);
	snapshot_take(program, &snapshot, &(struct moment){ &capture, still ? &call : NULL, still },
		      NULL, 1);
	locals_free(locals_take(&(struct sighting){ program, &snapshot, &capture, still, 1 },
				SIZE_MAX, 8, still));
	size_t named = 0;
	for (size_t i = 0; i < snapshot.stack->depth; i++)
		named += snapshot.stack->places[i].label != NULL;
	snapshot_clear(&snapshot);
	capture_clear(&capture);
	return named;
}

static size_t look_at_threads(struct program *program, bool still)
{
	AUTO(free) char *pattern = xasprintf("/proc/%d/task/*", program->target->identity->pid);
	glob_t found;
	size_t named = 0;
	if (glob(pattern, 0, NULL, &found))
		abort();
	for (size_t i = 0; i < found.gl_pathc; i++)
		named += look_at(program, (pid_t)strtol(basename(found.gl_pathv[i]), NULL, 10),
				 still);
	globfree(&found);
	runtimes_read_tasks(program->runtimes, 1);
	runtimes_read_tasks(program->runtimes, 2);
	return named + runtimes_tasks(program->runtimes)->groups.count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct target_ops lying;
	pid_t pid = (pid_t)strtol(getenv("PMP_FUZZ_PID") ?: "0", NULL, 10);
	AUTO(free) char *executable = proc_read_link(pid, "exe");
	struct identity identity = { .references = 1, .pid = pid, .executable = executable };
	AUTO(program_free) struct program *program = program_new(target_open_live(&identity, pid));
	bool is_first = !honest;
	honest = program->target->ops;
	lying = *honest;
	lying.read = read_lies;
	program->target->ops = &lying;

	seed = hash_bytes(0, data, size);
	one_in = 0;
	// Half the time, the runtime is detected and its caches are filled from the truth.
	if ((is_first || seed & 1) && !look_at_threads(program, true)) {
		fputs("PMP_FUZZ_PID names no process that sleeps in a runtime's frames\n", stderr);
		abort();
	}
	one_in = UINT64_C(8) << (seed >> 2) % 8;
	look_at_threads(program, seed & 2);
	return 0;
}
