#include "daemon/runtimes/v8/release.h"
#include "daemon/elf/dynamic.h"
#include "daemon/runtimes/exports.h"
#include "daemon/unwind/code.h"
#include <sys/param.h>

// What no constant gives. These are Node.js 18, 20, 22, 24 and 26.
static const struct v8_release releases[] = {
	// clang-format off
	//        Code: data positions flags size start  bytecode  URL
	{ 10, 2,        16,  24,       48,   40,  0,     32,       112, .regexp_kind = 3,
	  .data_literals = 2, .data_shared = 6, .data_inlinings = 7 },
	{ 11, 3,        16,  24,       48,   56,  40,    32,       120, .regexp_kind = 3 },
	{ 12, 4,        8,   16,       48,   52,  40,    24,       120, .regexp_kind = 3 },
	{ 13, 6,        8,   16,       52,   56,  40,    24,       120, .regexp_kind = 3 },
	{ 14, 6,        8,   16,       52,   56,  40,    24,       120, .regexp_kind = 4 },
	// clang-format on
};

#define FIELD(name) offsetof(struct v8_release, name)
// A field may have another name in each version. Those that some version lacks are optional.
static const struct {
	size_t field;
	const char *name;
	bool optional;
} constants[] = {
	{ FIELD(code_start), "class_Code__instruction_start__uintptr_t" },
	{ FIELD(function_shared), "class_JSFunction__shared__SharedFunctionInfo" },
	{ FIELD(shared_name), "class_SharedFunctionInfo__name_or_scope_info__Object", true },
	{ FIELD(shared_name), "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
	  true },
	{ FIELD(shared_name),
	  "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_" },
	{ FIELD(shared_script), "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
	  true },
	{ FIELD(shared_script), "class_SharedFunctionInfo__script__Tagged_HeapObject_" },
	{ FIELD(data_literals), "DeoptimizationDataLiteralArrayIndex" },
	{ FIELD(data_shared), "DeoptimizationDataSharedFunctionInfoIndex", true },
	{ FIELD(data_shared), "DeoptimizationDataWrappedSharedFunctionInfoIndex" },
	{ FIELD(data_inlinings), "DeoptimizationDataInliningPositionsIndex" },
	{ FIELD(scope_variables), "scopeinfo_idx_first_vars" },
	{ FIELD(baseline_kind), "CodeKindBaseline" },
	{ FIELD(wasm_frame), "frametype_WasmFrame" },
	{ FIELD(bytecode_register), "InterpreterBytecodeArrayRegister" },
	{ FIELD(offset_register), "InterpreterBytecodeOffsetRegister" },
	{ FIELD(types.bytecode), "type_BytecodeArray__BYTECODE_ARRAY_TYPE" },
	{ FIELD(types.code), "type_Code__CODE_TYPE" },
	{ FIELD(types.debug_info), "type_DebugInfo__DEBUG_INFO_TYPE" },
	{ FIELD(types.function), "type_JSFunction__JS_FUNCTION_TYPE" },
	{ FIELD(types.instructions), "type_InstructionStream__INSTRUCTION_STREAM_TYPE", true },
	{ FIELD(types.interpreter_data), "type_InterpreterData__INTERPRETER_DATA_TYPE" },
	{ FIELD(types.scope_info), "type_ScopeInfo__SCOPE_INFO_TYPE" },
	{ FIELD(types.script), "type_Script__SCRIPT_TYPE" },
	{ FIELD(types.shared), "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" },
	{ FIELD(types.shared_wrapper),
	  "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE", true },
};

// 0 if there is none.
static int read_constant(struct host *host, const struct mapping *v8, const char *prefix,
			 const char *name)
{
	AUTO(free) char *symbol = xasprintf("%s%s", prefix, name);
	return (int)remote_uint(host->remote, exports_find(v8, symbol).address, sizeof(int));
}

bool v8_release_read(struct host *host, const struct mapping *v8, struct v8_release *out)
{
	int major = read_constant(host, v8, "_ZN2v88internal7Version", "6major_E");
	int minor = read_constant(host, v8, "_ZN2v88internal7Version", "6minor_E");
	*out = (struct v8_release){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
		if (releases[i].major == major && releases[i].minor == minor)
			*out = releases[i];
	// With pointer compression every offset differs.
	bool known = out->major && read_constant(host, v8, "v8dbg_", "TaggedSize") == 8;
	for (size_t i = 0; known && i < ARRAY_SIZE(constants); i++) {
		int *field = (int *)((char *)out + constants[i].field);
		*field = read_constant(host, v8, "v8dbg_", constants[i].name) ?: *field;
		known = *field || constants[i].optional;
	}
	// The constant for this one is rounded up in V8 10.
	out->bytecode_start = major < 12 ? 54 : 64;
	if (!known)
		host_notice(
			host,
			"JavaScript is not shown: pmp reads the usual builds of Node.js 18, 20, "
			"22, 24 and 26, and this has V8 %d.%d.",
			major, minor);
	return known;
}

// The table has a row for each width of operands. Every version begins with the same bytecodes.
static const char narrow_row[] = "\1\1\1\1\1\2\3\4\5\5\6\2",
		  wide_row[] = "\1\1\1\1\1\3\5\7\11\7\11\3";

static struct v8_bytecode_sizes *sizes_in(const uint8_t *bytes, size_t size)
{
	struct v8_bytecode_sizes sizes = { 0 };
	const uint8_t *table = memmem(bytes, size, narrow_row, strlen(narrow_row));
	if (!table || (size_t)(bytes + size - table) < sizeof sizes)
		return NULL;
	const uint8_t *wide = memmem(table, sizeof sizes.of[0], wide_row, strlen(wide_row));
	if (!wide)
		return NULL;
	for (size_t row = 0; row < ARRAY_SIZE(sizes.of); row++)
		memcpy(sizes.of[row], table + row * (wide - table), wide - table);
	return memcpy(NEW(struct v8_bytecode_sizes), &sizes, sizeof sizes);
}

// Some builds do not export the table, and then it is looked for in their constant data.
static void *find_sizes(struct module *module)
{
	const size_t piece = 1 << 20, overlap = sizeof(struct v8_bytecode_sizes);
	const struct image *image = code_image(module->code);
	Elf64_Shdr data = { 0 };
	Elf64_Sym symbol;
	if (dynamic_find(image, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", &symbol))
		data.sh_size = MIN(image_locate(image, symbol.st_value, &data.sh_offset), overlap);
	else if (!image_section(image, ".rodata", &data))
		return NULL;
	struct v8_bytecode_sizes *sizes = NULL;
	for (size_t at = 0; !sizes && at < MIN(data.sh_size, IMAGE_MOST_BYTES); at += piece) {
		size_t size = MIN(data.sh_size - at, piece + overlap);
		AUTO(free) uint8_t *bytes = image_load(image, data.sh_offset + at, size);
		sizes = bytes ? sizes_in(bytes, size) : NULL;
	}
	return sizes;
}

const struct v8_bytecode_sizes *v8_release_bytecode_sizes(struct module *v8)
{
	static const struct derivation sizes = { find_sizes, free };
	return module_derive(v8, &sizes);
}
