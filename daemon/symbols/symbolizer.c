#include "daemon/symbols/symbolizer.h"
#include "common/clock.h"
#include "common/map.h"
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

struct symbolizer {
	struct broker *broker;
	struct helper worker;
	struct map strikes; // By the hash of a module.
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
	map_clear(&symbolizer->strikes);
	free(symbolizer);
}

void symbolizer_tidy(struct symbolizer *symbolizer)
{
	if (!helper_has_ended(&symbolizer->worker))
		return;
	helper_end(&symbolizer->worker);
	broker_forget(symbolizer->broker);
}

// Returns 0 or an errno.
static int converse(struct symbolizer *symbolizer, const struct request *request, bool use_dwarf,
		    struct symbols *symbols)
{
	const struct module *module = request->module;
	int socket = symbolizer->worker.socket;
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + REQUEST_LIMIT_US;
	AUTO_MESSAGE struct message message = MESSAGE(MESSAGE_LOOKUP);
	message_put_number(&message, use_dwarf);
	message_put_number(&message, module->owner);
	message_put_text(&message, module->build_id);
	message_put_text(&message, module->path);
	for (size_t i = request->first; i < request->end; i++)
		message_put_number(&message, request->addresses[i]);
	int code = message_send(socket, &message, module->fd, deadline_us);

	while (!code && !(code = message_receive(socket, &message, deadline_us))) {
		struct cursor body = cursor_over(message.bytes, message.size);
		size_t count = request->end - request->first;
		if (message.type != MESSAGE_OPEN)
			return message_get_symbols(body, request->first, count, symbols) ? 0
											 : EPROTO;
		enum file_place place = (enum file_place)message_get_number(&body);
		unsigned nth = (unsigned)message_get_number(&body);
		const char *path = cursor_text(&body);
		if (!path)
			return EPROTO;
		if (clock_us(CLOCK_MONOTONIC) > deadline_us)
			return ETIMEDOUT;
		int fd = broker_open(symbolizer->broker, module, place, nth, path);
		AUTO_MESSAGE struct message reply = MESSAGE(MESSAGE_FILE);
		message_put_number(&reply, fd == FILE_PENDING);
		code = message_send(socket, &reply, fd, deadline_us);
		broker_close(fd);
	}
	return code;
}

struct error *symbolizer_lookup(struct symbolizer *symbolizer, const struct module *module,
				const uint64_t *addresses, size_t count, struct symbols **out)
{
	AUTO(symbols_free) struct symbols *symbols = NEW(struct symbols);
	int *strikes = MAP_GET(&symbolizer->strikes, module->hash, int);
	size_t done = 0;
	while (done < count && module->is_elf && *strikes < STRIKES_TO_GIVE_UP) {
		symbolizer_tidy(symbolizer);
		struct error *err =
			symbolizer->worker.pid ? NULL : helper_start(&symbolizer->worker, NULL);
		if (err)
			return err;
		struct request request = { module, addresses, done,
					   MIN(count, done + ADDRESSES_PER_REQUEST) };
		bool use_dwarf = *strikes < STRIKES_WITHOUT_DWARF;
		int code = converse(symbolizer, &request, use_dwarf, symbols);
		if (!code) {
			done = request.end;
			*strikes = use_dwarf ? 0 : *strikes;
		} else if (!helper_end(
				   &symbolizer->worker)) { // Or else it had just left, being idle.
			*strikes += code == ETIMEDOUT ? 2 : 1;
		}
	}
	for (; done < count; done++) {
		symbols->quality = SYMBOLS_NONE;
		symbols_add(symbols, done, &(struct source_frame){ 0 }, addresses[done]);
	}
	if (*strikes >= STRIKES_TO_GIVE_UP)
		symbols_set_note(symbols, "reading it crashes or takes too long");
	else if (*strikes >= STRIKES_WITHOUT_DWARF)
		symbols_set_note(symbols,
				 "reading its debug information crashes or takes too long");
	else
		map_remove(&symbolizer->strikes, strikes);
	*out = TAKE(symbols);
	return NULL;
}
