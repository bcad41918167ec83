#include "daemon/runtimes/variables.h"
#include "daemon/arch/instructions.h"
#include "daemon/runtimes/exports.h"
#include <sys/param.h>

struct variables variables_of(const struct host *host, const char *module, const char *function)
{
	struct variables found = { 0 };
	const struct mapping *mapping = host_find_exporter(host, module, function);
	if (!mapping)
		return found;
	struct export symbol = exports_find(mapping, function);
	uint8_t code[512];
	size_t size = MIN(symbol.size, sizeof code);
	if (!space_read_code(host->space, symbol.address, code, size))
		return found;
	struct decoder decoder = { 0 };
	for (size_t at = 0; at < size && found.count < ARRAY_SIZE(found.addresses);) {
		struct instruction next = instructions_decode_next(&decoder, code + at, size - at,
								   symbol.address + at);
		if (!next.length)
			break;
		if (next.variable)
			found.addresses[found.count++] = next.variable;
		at += next.length;
	}
	return found;
}
