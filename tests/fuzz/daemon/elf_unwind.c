// What the unwinder reads from a module. This runs inside pmpd, where a crash would cost more.
#include "daemon/elf/dynamic.h"
#include "daemon/unwind/callers.h"
#include "daemon/unwind/cfi.h"
#include "daemon/unwind/code.h"
#include "daemon/unwind/frame_pointer.h"
#include "daemon/unwind/outline.h"
#include "daemon/unwind/trace.h"
#include "tests/fuzz/fuzz.h"

enum {
	ADDRESSES = 24,
	SLEEPERS = 3,
	STRIDE = 35
};

static bool read_anything(void *context, uint64_t address, uint64_t *out)
{
	*out = address;
	return address % 3;
}

static void look_at(struct code *code, uint64_t address)
{
	struct site site = code_way_out(code, address, address % 2);
	struct expression_frame frame = { &(struct registers){ .known = address }, read_anything };
	uint64_t value;
	if (site.rule.cfa_register == CFA_BY_EXPRESSION)
		cfi_evaluate(cursor_from(code_expressions(code), site.rule.cfa_offset), &frame,
			     NULL, &value);
	size_t size = 0;
	AUTO(free) uint8_t *bytes = code_read_function(code, address, &size);
	if (bytes)
		frame_pointer_distance(bytes, size);
}

// Every pointer in the process leads to its code.
static size_t read_pointers(struct target *target, const struct iovec *pieces, size_t count,
			    void *buffer)
{
	const uint64_t *entry = target->self;
	for (size_t at = 0; at < pieces->iov_len; at++)
		((uint8_t *)buffer)[at] = (*entry + at / 8 * 4) >> at % 8 * 8;
	return pieces->iov_len;
}

static enum step decline(void *context, struct walk *walk, struct rule *rule)
{
	return STEP_DECLINED;
}

// A thread that sleeps near the entry point, of which only SP and PC are known.
static void unwind_sleepers(int fd, uint64_t entry)
{
	AUTO(module_unref) struct module *module = module_from_file(dup(fd), "/fuzz", 0);
	if (!module)
		return;
	struct target target = { &(struct target_ops){ read_pointers }, &entry };
	struct mapping mapping = { .end = UINT64_MAX, .module = module, .readable = true };
	struct space space = { &target, { &mapping, 1 } };
	struct capture capture = { 0 };
	struct trace trace = { 0 };
	struct addresses calls = { 0 };
	for (size_t i = 0; i < SLEEPERS; i++) {
		uint64_t pc = entry + i * 4 * STRIDE;
		registers_set(&capture.registers, REGISTER_SP, 1 << 20);
		registers_set(&capture.registers, REGISTER_PC, pc);
		capture_copy(&capture, &target, &(struct capture_plan){ 512 });
		trace_unwind(&trace, &space, (struct stepper){ decline }, &capture);
		outline_check(&space, entry, pc);
	}
	callers_find(&space, entry, &(struct budget){ 0 }, &calls);
	free(calls.items);
	free(trace.frames.items);
	capture_clear(&capture);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(close) int fd = fuzz_file(data, size);
	struct code *code = code_open(fd);
	if (!code)
		return 0;
	free(image_identify(code_image(code)));
	dynamic_find(code_image(code), "main", &(Elf64_Sym){ 0 });
	Elf64_Ehdr header;
	memcpy(&header, data, sizeof header);
	for (size_t i = 0; i < ADDRESSES; i++)
		look_at(code, header.e_entry + (i - ADDRESSES / 4) * STRIDE);
	code_free(code);
	unwind_sleepers(fd, header.e_entry);
	return 0;
}
