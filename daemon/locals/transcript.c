#include "daemon/locals/transcript.h"
#include "common/background.h"
#include "common/text.h"
#include <errno.h>
#include <json.h>
#include <signal.h>

enum {
	MOST_FRAMES = 128,
	PATIENCE_STEP_US = 1000,
	MOST_EXITED = 64, // Of threads whose values are still kept, if there are no more that live.
};

struct listed {
	struct identity *process;
	pid_t tid; // For a task, any thread of its process.
	uint64_t task; // Or 0.
	struct locals *locals;
};

static struct {
	atomic_bool is_enabled;
	bool is_live;
	size_t alive; // How many of the stacks were left when the exited were last dropped.
	pthread_mutex_t mutex;
	struct map stacks; // By process, and then by thread or by group of tasks.
} transcript = { .mutex = PTHREAD_MUTEX_INITIALIZER };

void transcript_enable(bool is_live)
{
	transcript.is_live = is_live;
	transcript.is_enabled = true;
}

static void release(struct listed *listed)
{
	identity_unref(listed->process);
	locals_free(listed->locals);
}

// A server with a thread for each request would otherwise leave a copy of every stack here.
static void drop_exited(void)
{
	MAP_EACH(struct listed, listed, &transcript.stacks) {
		if (kill(listed->tid, 0) && errno == ESRCH) {
			release(listed);
			map_remove(&transcript.stacks, listed);
		}
	}
	transcript.alive = transcript.stacks.count;
}

static void replace(struct target *target, uint64_t owner, pid_t tid, uint64_t task,
		    struct locals *locals)
{
	uint64_t key[] = { target->identity->pid, owner };
	LOCK_SCOPE(&transcript.mutex);
	if (transcript.is_live && transcript.stacks.count >= 2 * transcript.alive + MOST_EXITED)
		drop_exited();
	struct listed *listed = MAP_GET(&transcript.stacks, key, struct listed);
	release(listed);
	*listed = (struct listed){ identity_ref(target->identity), tid, task, locals };
}

void transcript_add(const struct sighting *seen)
{
	if (transcript.is_enabled)
		replace(seen->program->target, seen->snapshot->tid, seen->snapshot->tid, 0,
			locals_take(seen, SIZE_MAX, MOST_FRAMES, true));
}

void transcript_add_tasks(struct program *program, int64_t now_us)
{
	if (!transcript.is_enabled)
		return;
	MAP_EACH(struct listed_group, group, &runtimes_tasks(program->runtimes)->groups)
		if (!group->carrier)
			replace(program->target, group->facts.key, program->target->tid,
				group->facts.id, locals_take_task(program, group, now_us));
}

static void set_text(json_object *object, const char *key, const char *text)
{
	AUTO(free) char *valid = text ? text_valid_utf8(text) : NULL;
	json_object_object_add(object, key, valid ? json_object_new_string(valid) : NULL);
}

static void print_reading(const struct listed *listed, const struct locals_frame *frame,
			  const struct variable_reading *reading)
{
	json_object *object = json_object_new_object();
	json_object_object_add(object, "pid", json_object_new_int(listed->process->pid));
	json_object_object_add(object, "tid",
			       listed->task ? NULL : json_object_new_int(listed->tid));
	json_object_object_add(object, "task",
			       listed->task ? json_object_new_uint64(listed->task) : NULL);
	json_object_object_add(object, "depth", json_object_new_uint64(frame->depth));
	json_object_object_add(object, "address", json_object_new_uint64(frame->place.address));
	set_text(object, "inlined_at", reading->inlined_at);
	set_text(object, "name", reading->name);
	json_object_object_add(object, "argument", json_object_new_boolean(reading->is_argument));
	set_text(object, "value", reading->text);
	json_object_object_add(
		object, "optimised_out",
		json_object_new_boolean(!reading->text &&
					reading->availability == VALUE_OPTIMISED_OUT));
	puts(json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN |
							    JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(object);
}

struct error *transcript_print(struct describer describer, struct target *core)
{
	if (!atomic_exchange(&transcript.is_enabled, false))
		return NULL;
	LOCK_SCOPE(&transcript.mutex);
	struct scopes scopes = { 0 };
	MAP_EACH(struct listed, listed, &transcript.stacks)
		locals_describe(listed->locals, &scopes, describer);
	MAP_EACH(struct listed, listed, &transcript.stacks) {
		while (!locals_describe(listed->locals, &scopes, describer))
			usleep(PATIENCE_STEP_US);
		AUTO(target_close)
		struct target *live = target_open_live(listed->process, listed->tid);
		locals_read(listed->locals, core ?: live);
		FOR_EACH(frame, &listed->locals->frames)
			FOR_EACH(reading, &frame->readings)
				print_reading(listed, frame, reading);
		release(listed);
	}
	map_clear(&transcript.stacks);
	scopes_clear(&scopes);
	return fflush(stdout) ? error_errno(errno, "cannot write the variables") : NULL;
}
