// The objects that a JIT hands to debuggers.
#include "daemon/runtimes/jit/object.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	AUTO(free) uint8_t *object = memcpy(xmalloc(size), data, size);
	jit_object_find_code(object, size, data[size - 1], 0);
	jit_object_link(object, size);
	return 0;
}
