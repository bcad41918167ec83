#include "daemon/symbols/symbolizer.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/symbols/broker.h"
#include "daemon/symbols/wire.h"
#include <errno.h>
#include <sys/param.h>

#define REQUEST_LIMIT_US (20 * SECOND_US)

enum {
	ADDRESSES_PER_REQUEST = 256
};

// A worker's death counts against the file it was reading. One proves nothing, because anybody may
// have killed it. Then the file's DWARF is left out, and at last the file is.
enum {
	STRIKES_WITHOUT_DWARF = 2,
	STRIKES_TO_GIVE_UP = 4,
};

struct suspect {
	uint64_t module_hash;
	int strikes;
};

struct symbolizer {
	struct broker *broker;
	struct helper worker;
	VEC(struct suspect) suspects;
};

// Some of the addresses of one lookup.
struct request {
	const struct module *module;
	const uint64_t *addresses;
	size_t first, end;
};

struct symbolizer *symbolizer_new(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);
	symbolizer->broker = broker_new(options->debug_dirs, options->debuginfod);
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	helper_end(&symbolizer->worker);
	broker_free(symbolizer->broker);
	free(symbolizer->suspects.items);
	free(symbolizer);
}

void symbolizer_tidy(struct symbolizer *symbolizer)
{
	if (!helper_has_ended(&symbolizer->worker))
		return;
	helper_end(&symbolizer->worker);
	broker_forget(symbolizer->broker);
}

static int strikes_against(const struct symbolizer *symbolizer, const struct module *module)
{
	int strikes = 0;
	FOR_EACH(suspect, &symbolizer->suspects)
		if (suspect->module_hash == module->hash)
			strikes += suspect->strikes;
	return strikes;
}

static void acquit(struct symbolizer *symbolizer, const struct module *module)
{
	size_t kept = 0;
	FOR_EACH(suspect, &symbolizer->suspects)
		if (suspect->module_hash != module->hash)
			symbolizer->suspects.items[kept++] = *suspect;
	symbolizer->suspects.count = kept;
}

static int send_lookup(int socket, const struct request *request, bool use_dwarf,
		       int64_t deadline_us)
{
	AUTO_MESSAGE struct message message = MESSAGE(MESSAGE_LOOKUP);
	message_put_number(&message, use_dwarf);
	message_put_number(&message, request->module->owner);
	message_put_text(&message, request->module->build_id);
	message_put_text(&message, request->module->path);
	for (size_t i = request->first; i < request->end; i++)
		message_put_number(&message, request->addresses[i]);
	struct message with_file = message;
	with_file.fd = request->module->fd;
	return message_send(socket, &with_file, deadline_us);
}

static int serve_open(struct symbolizer *symbolizer, const struct module *module,
		      struct cursor body, int64_t deadline_us)
{
	enum file_place place = (enum file_place)message_get_number(&body);
	unsigned nth = (unsigned)message_get_number(&body);
	const char *path = cursor_text(&body);
	if (!path)
		return EPROTO;
	if (clock_us(CLOCK_MONOTONIC) > deadline_us)
		return ETIMEDOUT;
	AUTO_MESSAGE struct message reply = MESSAGE(MESSAGE_FILE);
	reply.fd = broker_open(symbolizer->broker, module, place, nth, path);
	message_put_number(&reply, reply.fd == FILE_PENDING);
	return message_send(symbolizer->worker.socket, &reply, deadline_us);
}

// Returns 0 or an errno.
static int converse(struct symbolizer *symbolizer, const struct request *request, bool use_dwarf,
		    struct symbols *symbols)
{
	int socket = symbolizer->worker.socket;
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + REQUEST_LIMIT_US;
	AUTO_MESSAGE struct message reply = MESSAGE_EMPTY;
	int code = send_lookup(socket, request, use_dwarf, deadline_us);
	while (!code && !(code = message_receive(socket, &reply, deadline_us))) {
		struct cursor body = cursor_over(reply.bytes, reply.size);
		size_t count = request->end - request->first;
		if (reply.type != MESSAGE_OPEN)
			return message_get_symbols(body, request->first, count, symbols) ? 0
											 : EPROTO;
		code = serve_open(symbolizer, request->module, body, deadline_us);
	}
	return code;
}

static void leave_unnamed(const struct request *request, struct symbols *symbols)
{
	symbols->quality = SYMBOLS_NONE;
	for (size_t i = request->first; i < request->end; i++)
		symbols_add(symbols, i, &(struct source_frame){ 0 }, request->addresses[i]);
}

static void replace_failed_worker(struct symbolizer *symbolizer, const struct module *module,
				  int code)
{
	bool was_idle = helper_end(&symbolizer->worker);
	if (!was_idle)
		PUSH(&symbolizer->suspects, { module->hash, code == ETIMEDOUT ? 2 : 1 });
}

static struct error *answer(struct symbolizer *symbolizer, const struct request *request,
			    struct symbols *symbols)
{
	int strikes = 0;
	while ((strikes = strikes_against(symbolizer, request->module)) < STRIKES_TO_GIVE_UP) {
		symbolizer_tidy(symbolizer);
		struct error *err =
			symbolizer->worker.pid ? NULL : helper_start(&symbolizer->worker, NULL);
		if (err)
			return err;
		int code = converse(symbolizer, request, strikes < STRIKES_WITHOUT_DWARF, symbols);
		if (!code)
			break;
		replace_failed_worker(symbolizer, request->module, code);
	}
	if (strikes < STRIKES_WITHOUT_DWARF) {
		acquit(symbolizer, request->module);
	} else if (strikes >= STRIKES_TO_GIVE_UP) {
		leave_unnamed(request, symbols);
		symbols_set_note(symbols, "reading it crashes or takes too long");
	} else {
		symbols_set_note(symbols,
				 "reading its debug information crashes or takes too long");
	}
	return NULL;
}

struct error *symbolizer_lookup(struct symbolizer *symbolizer, const struct module *module,
				const uint64_t *addresses, size_t count, struct symbols **out)
{
	AUTO(symbols_free) struct symbols *symbols = NEW(struct symbols);
	for (size_t first = 0; first < count; first += ADDRESSES_PER_REQUEST) {
		struct request request = { module, addresses, first,
					   MIN(count, first + ADDRESSES_PER_REQUEST) };
		struct error *err = NULL;
		if (module->is_elf)
			err = answer(symbolizer, &request, symbols);
		else
			leave_unnamed(&request, symbols);
		if (err)
			return err;
	}
	*out = TAKE(symbols);
	return NULL;
}
