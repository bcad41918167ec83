#include "daemon/runtimes/python/interpreter.h"
#include "common/text.h"
#include "daemon/arch/instructions.h"
#include "daemon/runtimes/exports.h"
#include "daemon/unwind/code.h"
#include <stdio.h>

enum {
	LONGEST_EVALUATOR = 1 << 20,
	FEWEST_JUMPS = 8,
};

// Py_Version came with 3.11. Before that, each release is known by a function that it added.
static int find_minor(const struct mapping *binary, struct remote *remote)
{
	uint64_t version = exports_find(binary, "Py_Version").address;
	if (version)
		return (int)(remote_word(remote, version) >> 16 & 0xff);
	if (exports_find(binary, "PyModule_AddObjectRef").address)
		return 10;
	return exports_find(binary, "PyFrame_GetCode").address ? 9 : 0;
}

// The other function that the evaluator jumps into the middle of, again and again. Stray bytes look
// like jumps too, but do not agree on where to.
static struct pc_range find_cold_part(const struct mapping *binary, struct pc_range hot)
{
	struct code *code = binary->module->code;
	size_t size = hot.end - hot.start, votes = 0;
	AUTO(free) uint8_t *bytes = size <= LONGEST_EVALUATOR ? xmalloc(size) : NULL;
	struct pc_range best = { 0 }, found;
	if (!bytes || !code_read(code, hot.start - binary->bias, bytes, size))
		return best;
	for (size_t at = 0; at < size; at++) {
		uint64_t target = instructions_far_jump(bytes + at, size - at, hot.start + at);
		if (!target || target - hot.start < size ||
		    !code_function(code, target - binary->bias, &found.start, &found.end) ||
		    target - binary->bias == found.start)
			continue;
		if (!votes)
			best = found;
		votes += found.start == best.start ? 1 : -1;
	}
	if (votes < FEWEST_JUMPS)
		return (struct pc_range){ 0 };
	return (struct pc_range){ best.start + binary->bias, best.end + binary->bias };
}

static void find_types(struct heap *heap, const struct host *host, const struct mapping *binary)
{
	heap->types.code = host_find_variable(host, binary, "PyCode_Type");
	heap->types.string = host_find_variable(host, binary, "PyUnicode_Type");
	heap->types.bytes = host_find_variable(host, binary, "PyBytes_Type");
	heap->types.integer = host_find_variable(host, binary, "PyLong_Type");
	heap->types.real = host_find_variable(host, binary, "PyFloat_Type");
	heap->types.dict = host_find_variable(host, binary, "PyDict_Type");
	heap->types.module = host_find_variable(host, binary, "PyModule_Type");
	heap->types.cell = host_find_variable(host, binary, "PyCell_Type");
	heap->types.set = host_find_variable(host, binary, "PySet_Type");
	heap->types.list = host_find_variable(host, binary, "PyList_Type");
	heap->none = host_find_variable(host, binary, "_Py_NoneStruct");
}

static void explain_version(struct host *host, int minor)
{
	char what[48] = "older than 3.9";
	if (minor)
		snprintf(what, sizeof what, "3.%d", minor);
	host_notice(host,
		    "This Python (%s) shows only native frames. pmp reads CPython 3.%d to 3.%d.",
		    what, PYTHON_OLDEST, PYTHON_NEWEST);
}

static struct python *open_binary(struct host *host, const struct mapping *binary)
{
	AUTO(free) struct python *python = NEW(struct python);
	struct heap *heap = &python->heap;
	heap->remote = host->remote;
	heap->runtime = host_find_variable(host, binary, "_PyRuntime");
	int minor = find_minor(binary, heap->remote);
	if (!python_layout_find(minor, heap->remote, heap->runtime, &heap->layout)) {
		// The linker may not have got as far as mapping its data.
		if (!heap->remote->failed)
			explain_version(host, minor);
		return NULL;
	}
	find_types(heap, host, binary);
	struct export hot = exports_find(binary, "_PyEval_EvalFrameDefault");
	python->evaluator[0] = (struct pc_range){ hot.address, hot.address + hot.size };
	python->evaluator[1] = find_cold_part(binary, python->evaluator[0]);
	if (strcasestr(basename(binary->path), "python"))
		python->binary = module_ref(binary->module);
	python->libc = libc_find(host);
	python->gil_wait = label_new("[waiting for the GIL]", NULL, 0);
	python->lock_wait = label_new("[blocking acquire]", NULL, 0);
	return TAKE(python);
}

void *python_find(struct host *host)
{
	const struct mapping *binary = host_find_exporter(host, "*python*", "PyEval_EvalCode");
	return binary ? open_binary(host, binary) : NULL;
}

void python_free(void *self)
{
	struct python *python = self;
	module_unref(python->binary);
	label_unref(python->gil_wait);
	label_unref(python->lock_wait);
	functions_clear(&python->functions);
	map_clear(&python->holders);
	free(python->states.items);
	free(python);
}
