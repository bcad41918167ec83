// The objects that a JIT keeps compressed. The first two bytes are the size that it claims.
#include "daemon/elf/inflate.h"
#include "daemon/runtimes/jit/object.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor packed = cursor_over(data, size);
	size_t claimed = cursor_uint(&packed, 2);
	AUTO(free) uint8_t *object = claimed ? xmalloc(claimed) : NULL;
	if (object && inflate_exactly(packed, object, claimed))
		jit_object_link(object, claimed);
	return 0;
}
