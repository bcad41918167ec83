// pprof's profile.proto, in gzip. Its tables may be interleaved, so each entry is written when it
// is first needed.
#include "cli/formats/export/writers.h"
#include "cli/formats/gzip.h"
#include "cli/render/buffer.h"
#include "common/text.h"
#include <zlib.h>

// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD };
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID,
       MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
// clang-format on

enum wire_type {
	VARINT = 0,
	LENGTH_DELIMITED = 2,
};

// With no field number: an element of a packed array, which is then added like a message.
static void message_varint(struct buffer *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_add(message, &(uint8_t){ value | 0x80 }, 1);
	buffer_add(message, &(uint8_t){ value }, 1);
}

static void message_number(struct buffer *message, int field, uint64_t value)
{
	if (!value)
		return;
	message_varint(message, field << 3 | VARINT);
	message_varint(message, value);
}

static void message_bytes(struct buffer *message, int field, const void *bytes, size_t size)
{
	message_varint(message, field << 3 | LENGTH_DELIMITED);
	message_varint(message, size);
	buffer_add(message, size ? bytes : "", size);
}

// Adds `inner` and frees it.
static void message_nest(struct buffer *message, int field, struct buffer *inner)
{
	message_bytes(message, field, inner->text, inner->length);
	buffer_clear_auto(inner);
}

struct pprof {
	struct buffer profile;
	struct map strings, mappings, functions, locations; // Their ids.
	double n_carry, weight_carry;
};

// Returns true if the key is new. Ids count from 1.
static bool assign_id(struct map *ids, const void *key, size_t size, uint64_t *id)
{
	uint64_t *known = map_get(ids, key, size, sizeof *id);
	bool is_new = !*known;
	*id = *known = is_new ? ids->count : *known;
	return is_new;
}

static uint64_t string_id(struct pprof *pprof, const char *text)
{
	uint64_t id = 0;
	if (text && *text && assign_id(&pprof->strings, text, strlen(text), &id)) {
		AUTO(free) char *printable = text_printable(text);
		message_bytes(&pprof->profile, PROFILE_STRING, printable, strlen(printable));
	}
	return id;
}

// It says that it has names, or pprof would look for the binary and name everything again.
static uint64_t mapping_id(struct pprof *pprof, const struct module *module)
{
	uint64_t id = 0;
	if (!module || !assign_id(&pprof->mappings, &module, sizeof module, &id))
		return id;
	struct buffer mapping = { 0 };
	message_number(&mapping, MAPPING_ID, id);
	message_number(&mapping, MAPPING_LIMIT, INT64_MAX);
	message_number(&mapping, MAPPING_FILE, string_id(pprof, module->path));
	if (module->is_elf && module->build_id && !text_starts_with(module->build_id, "hash:"))
		message_number(&mapping, MAPPING_BUILD_ID, string_id(pprof, module->build_id));
	for (int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		message_number(&mapping, field, true);
	message_nest(&pprof->profile, PROFILE_MAPPING, &mapping);
	return id;
}

// pprof has a file for each function and not for each line. It leaves a name alone only if the
// system name differs from it; otherwise it strips whatever looks like C++ brackets.
static uint64_t function_id(struct pprof *pprof, const struct frame *frame)
{
	const struct function *known = frame->function;
	const char *file = frame->file ? frame->file : known->file;
	const void *key[] = { known, file };
	uint64_t id;
	if (!assign_id(&pprof->functions, key, sizeof key, &id))
		return id;
	struct buffer function = { 0 };
	message_number(&function, FUNCTION_ID, id);
	message_number(&function, FUNCTION_NAME, string_id(pprof, known->name));
	if (known->symbol != known->name)
		message_number(&function, FUNCTION_SYSTEM_NAME, string_id(pprof, known->symbol));
	message_number(&function, FUNCTION_FILE, string_id(pprof, file));
	message_nest(&pprof->profile, PROFILE_FUNCTION, &function);
	return id;
}

// Of `count` frames that are inlined into the last.
static uint64_t location_id(struct pprof *pprof, const struct frame *const *frames, size_t count)
{
	uint64_t id;
	if (!assign_id(&pprof->locations, frames, count * sizeof *frames, &id))
		return id;
	const struct module *module = frames[0]->module;
	struct buffer location = { 0 }, line = { 0 };
	message_number(&location, LOCATION_ID, id);
	message_number(&location, LOCATION_MAPPING, mapping_id(pprof, module));
	message_number(&location, LOCATION_ADDRESS,
		       module && module->is_elf ? frames[0]->address : 0);
	for (size_t i = 0; i < count; i++) {
		message_number(&line, LINE_FUNCTION, function_id(pprof, frames[i]));
		message_number(&line, LINE_NUMBER, MAX(frames[i]->line, 0));
		message_nest(&location, LOCATION_LINE, &line);
	}
	message_nest(&pprof->profile, PROFILE_LOCATION, &location);
	return id;
}

static void add_label(struct pprof *pprof, struct buffer *sample, const char *key, const char *text)
{
	struct buffer label = { 0 };
	message_number(&label, LABEL_KEY, string_id(pprof, key));
	message_number(&label, LABEL_TEXT, string_id(pprof, text));
	message_nest(sample, SAMPLE_LABEL, &label);
}

static void add_sample(struct pprof *pprof, const struct sample *sample)
{
	const struct stack *stack = sample->stack;
	struct buffer message = { 0 }, packed = { 0 };
	for (size_t first = 0, i = 0; i < stack->depth; i++) {
		if (stack->frames[i]->inlined && i + 1 < stack->depth)
			continue;
		message_varint(&packed, location_id(pprof, stack->frames + first, i + 1 - first));
		first = i + 1;
	}
	message_nest(&message, SAMPLE_LOCATIONS, &packed);
	message_varint(&packed, export_round(&pprof->n_carry, sample->amount.n));
	message_varint(&packed, export_round(&pprof->weight_carry, sample->weight_us * 1000));
	message_nest(&message, SAMPLE_VALUES, &packed);
	const struct thread *thread = sample->thread;
	AUTO(free) char *pid = xasprintf("%d", thread->process->pid);
	AUTO(free) char *tid = xasprintf("%d", thread->tid);
	add_label(pprof, &message, "process", thread->process->name);
	add_label(pprof, &message, "thread", thread->name);
	add_label(pprof, &message, "activity", activity_names[sample->wait.activity]);
	if (thread->process->pid)
		add_label(pprof, &message, "pid", pid);
	if (thread->tid)
		add_label(pprof, &message, "tid", tid);
	message_nest(&pprof->profile, PROFILE_SAMPLE, &message);
}

static void add_type(struct pprof *pprof, int field, const char *type, const char *unit)
{
	struct buffer value = { 0 };
	message_number(&value, VALUE_TYPE, string_id(pprof, type));
	message_number(&value, VALUE_UNIT, string_id(pprof, unit));
	message_nest(&pprof->profile, field, &value);
}

void export_pprof(const struct profile *profile, FILE *file)
{
	struct pprof pprof = { 0 };

	// The last type is the one that pprof shows.
	const char *mode = mode_names[profile->query.mode];
	const struct coverage *sampled = &profile->coverage;
	struct window window = profile->query.window;
	if (sampled->count)
		window = coverage_extent(sampled);
	message_bytes(&pprof.profile, PROFILE_STRING, "", 0);
	add_type(&pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
	add_type(&pprof, PROFILE_SAMPLE_TYPE, mode, "nanoseconds");
	add_type(&pprof, PROFILE_PERIOD_TYPE, mode, "nanoseconds");
	message_number(
		&pprof.profile, PROFILE_PERIOD,
		export_round(&(double){ 0 }, 1000 * profile->weight_us / MAX(profile->n, 1)));
	message_number(&pprof.profile, PROFILE_TIME, (uint64_t)window.since_us * 1000);
	message_number(&pprof.profile, PROFILE_DURATION, (uint64_t)window_length_us(window) * 1000);

	// pprof takes the first mapping for the program.
	FOR_EACH(sample, &profile->samples)
		for (size_t i = sample->stack->depth; i-- && !pprof.mappings.count;) {
			const struct module *module = sample->stack->frames[i]->module;
			if (module && module->is_elf && module->name && *module->name != '[' &&
			    !strstr(module->name, ".so"))
				mapping_id(&pprof, module);
		}
	FOR_EACH(sample, &profile->samples)
		add_sample(&pprof, sample);
	size_t size;
	AUTO(free)
	char *packed = gzip_compress(pprof.profile.text, pprof.profile.length,
				     Z_DEFAULT_COMPRESSION, &size);
	fwrite(packed, 1, size, file);
	free(pprof.profile.text);
	map_clear(&pprof.strings);
	map_clear(&pprof.mappings);
	map_clear(&pprof.functions);
	map_clear(&pprof.locations);
}
