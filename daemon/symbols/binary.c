#include "daemon/symbols/binary.h"
#include "common/text.h"
#include "daemon/elf/image.h"
#include "daemon/elf/unwind_table.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/symbols/debug_files.h"
#include "daemon/symbols/debug_info.h"
#include "daemon/symbols/globals.h"

struct binary {
	char *build_id, *path;
	uid_t owner;
	bool use_dwarf;
	struct file_source files;
	struct elf_file *module, *debug; // Either may be NULL.
	struct symtab *symtab;
	struct debug_info *debug_info; // Or NULL.
	struct name_table names; // A runtime's own, which is asked first.
	struct unwind_table *unwind_table; // Read when first needed.
	const char *problem;
};

// Takes `fd`.
static bool open_if_same_build(struct binary *binary, int fd)
{
	AUTO(elf_file_close) struct elf_file *file = elf_file_open(fd);
	AUTO(free) char *build_id = file ? image_identify_file(file->fd) : NULL;
	if (text_equal(build_id, binary->build_id))
		binary->module = TAKE(file);
	return binary->module;
}

struct binary *binary_open(const struct binary_identity *identity, int fd, file_opener *opener)
{
	struct binary *binary = NEW(struct binary);
	binary->build_id = xstrdup(identity->build_id);
	binary->path = xstrdup(identity->path);
	binary->owner = identity->owner;
	binary->use_dwarf = identity->use_dwarf;
	binary->files.open = opener;
	if (!open_if_same_build(binary, fd) &&
	    !open_if_same_build(binary,
				file_source_open(&binary->files, PLACE_INDEX, 0, binary->build_id)))
		binary->problem = fd < 0 ? "its file is gone" : "its file was overwritten";
	const char *build_id =
		text_starts_with(binary->build_id, "hash:") ? NULL : binary->build_id;
	if (!debug_files_has_dwarf(binary->module))
		binary->debug =
			debug_files_find(&binary->files, binary->path, build_id, binary->module);
	binary->symtab = symtab_read(binary->module, binary->debug);
	struct elf_file *described = binary->debug ? binary->debug : binary->module;
	if (binary->use_dwarf && described && debug_files_has_dwarf(described))
		binary->debug_info = debug_info_open(described->elf, binary->path, &binary->files);
	if (binary->use_dwarf && binary->module)
		binary->names = runtimes_open_names(binary->module->elf);
	return binary;
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	debug_info_close(binary->debug_info);
	free(binary->names.self);
	symtab_free(binary->symtab);
	elf_file_close(binary->module);
	elf_file_close(binary->debug);
	unwind_table_free(binary->unwind_table);
	free(binary->build_id);
	free(binary->path);
	free(binary);
}

bool binary_is(const struct binary *binary, const struct binary_identity *identity)
{
	return binary->owner == identity->owner && binary->use_dwarf == identity->use_dwarf &&
	       text_equal(binary->build_id, identity->build_id);
}

bool binary_is_stale(const struct binary *binary)
{
	return binary->files.has_pending || (!binary->module && !binary->debug) ||
	       elf_file_changed(binary->module) || elf_file_changed(binary->debug);
}

// Returns the start of the function, for when it has no name.
static uint64_t find_native(struct binary *binary, uint64_t address, struct source_frames *frames)
{
	if (binary->debug_info)
		debug_info_find(binary->debug_info, address, frames);
	if (!frames->count)
		PUSH(frames, { 0 });
	// The symbol table has the name that callers know, where DWARF has "__GI___libc_read", or
	// just "operator()" for a function with internal linkage.
	struct source_frame *outermost = &frames->items[frames->count - 1];
	const char *internal_name = outermost->name;
	outermost->name = symtab_find(binary->symtab, address, internal_name) ?: internal_name;
	// gcc splits a function and inlines one part back into the other: __libc_read into read.
	bool is_private = internal_name && text_starts_with(internal_name, "__");
	FOR_EACH(frame, frames)
		if (is_private && text_equal(frame->name, internal_name))
			frame->name = outermost->name;
	if (outermost->name)
		return address;

	struct image image;
	if (!binary->unwind_table && binary->module && image_open(&image, binary->module->fd)) {
		binary->unwind_table = unwind_table_read(&image);
		image_close(&image);
	}
	struct unwind_entry entry;
	bool has_entry =
		binary->unwind_table && unwind_table_find(binary->unwind_table, address, &entry);
	outermost->name = symtab_find_label(binary->symtab, address, has_entry ? entry.start : 0);
	return has_entry ? entry.start : address;
}

void binary_lookup(struct binary *binary, uint64_t address, size_t address_index,
		   struct symbols *symbols)
{
	struct source_frames frames = { 0 };
	if (binary->names.self)
		binary->names.find(binary->names.self, address, &frames);
	uint64_t start = frames.count ? address : find_native(binary, address, &frames);
	if (place_is_vague(address)) {
		frames.items[0] = frames.items[frames.count - 1];
		frames.items[0].line = 0;
		frames.count = 1;
	}
	FOR_EACH(frame, &frames)
		symbols_add(symbols, address_index, frame, start);
	free(frames.items);

	const char *problem = debug_info_problem(binary->debug_info);
	// With a problem there is room for better, once the missing file has been installed.
	if (debug_info_has_lines(binary->debug_info))
		symbols->quality = problem ? SYMBOLS_ALL_NAMES : SYMBOLS_LINES;
	else
		symbols->quality =
			binary->names.self ? SYMBOLS_LINES : symtab_quality(binary->symtab);
	symbols->may_improve = binary->files.has_pending;
	symbols_set_note(symbols, binary->debug || problem ? problem : binary->problem);
}

void binary_describe(struct binary *binary, struct scope_question question, struct message *out)
{
	if (place_is_vague(question.address))
		return;
	if (binary->debug_info)
		debug_info_describe(binary->debug_info, question, out);
	// With no types, their values could not be shown.
	if (binary->module && !question.with_members)
		globals_put(binary->symtab, binary->module, question.address, out);
}
