#include "daemon/core/core.h"
#include "common/clock.h"
#include "common/cmdline.h"
#include "common/map.h"
#include "common/text.h"
#include "daemon/arch/syscalls.h"
#include "daemon/core/unpack.h"
#include "daemon/elf/image.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	WORD = sizeof(uint64_t),
	MOST_SEGMENTS = 1 << 20,
	MOST_NOTE_BYTES = 1 << 30, // A thread takes up to 12 KB.
	MOST_BINARIES = 1 << 16,
};

static struct error *cut_short(void)
{
	return error_remedy(error_new("it was cut short before the list of threads ends"),
			    "Take another with `ulimit -c unlimited` and room on the disk. "
			    "systemd's limits are in coredump.conf(5).");
}

static bool read_exactly(const struct core *core, uint64_t offset, void *buffer, size_t size)
{
	return pread(core->fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static struct error *read_headers(struct core *core, Elf64_Phdr *notes)
{
	Elf64_Ehdr header = { 0 };
	bool is_whole = read_exactly(core, 0, &header, sizeof header);
	if (core->size && memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return error_new("it is not a core file, plain or in zstd, xz or lz4");
	if (!is_whole)
		return cut_short();
	if (header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_type != ET_CORE)
		return error_remedy(error_new("it is a program or a library, not a core file"),
				    "Give the core, and the program with --exe.");
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ARCH_ELF_MACHINE)
		return error_remedy(
			error_new("it is from another architecture, and this pmp reads "
				  "only " ARCH_NAME " cores"),
			"Run pmp on a machine of the same kind as the one that wrote it.");
	size_t count = header.e_phnum;
	Elf64_Shdr overflow;
	if (count == PN_XNUM) {
		// The kernel puts this last, so a cut core lacks it. The notes follow the table.
		count = read_exactly(core, header.e_shoff, &overflow, sizeof overflow)
				? overflow.sh_info
				: 0;
		if (!count && read_exactly(core, header.e_phoff, notes, sizeof *notes))
			count = (notes->p_offset - header.e_phoff) / sizeof *notes;
	}
	if (count > MOST_SEGMENTS)
		return error_new("it has more than %d mappings", MOST_SEGMENTS);
	core->segments = xcalloc(count + 1, sizeof *core->segments);
	if (!read_exactly(core, header.e_phoff, core->segments, count * sizeof *core->segments))
		return cut_short();
	for (size_t i = 0; i < count; i++) {
		const Elf64_Phdr *segment = &core->segments[i];
		if (segment->p_filesz)
			core->full_size =
				MAX(core->full_size, segment->p_offset + segment->p_filesz);
		if (segment->p_type == PT_NOTE)
			*notes = *segment;
		if (segment->p_type == PT_LOAD)
			intervals_add(&core->loaded, segment->p_vaddr,
				      segment->p_vaddr + segment->p_memsz, i);
	}
	intervals_sort(&core->loaded);
	return NULL;
}

static const Elf64_Phdr *segment_at(const struct core *core, uint64_t address)
{
	const struct interval *found = intervals_preceding(&core->loaded, address);
	return found && address < found->end ? &core->segments[found->value] : NULL;
}

static int compare_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct map_line *line = item;
	return address < line->start ? -1 : address >= line->end;
}

static const struct map_line *line_at(const struct core *core, uint64_t address)
{
	const struct map_line *lines = core->maps.lines.items;
	return lines ? bsearch(&address, lines, core->maps.lines.count, sizeof *lines,
			       compare_address)
		     : NULL;
}

static struct core_binary *binary_of(const struct core *core, const struct map_line *line)
{
	return line && line->inode - 1 < core->binaries.count
		       ? &core->binaries.items[line->inode - 1]
		       : NULL;
}

struct core_binary *core_binary_at(const struct core *core, uint64_t address)
{
	return binary_of(core, line_at(core, address));
}

// What the core should have and has lost is not taken from a file, since it had been changed.
static ssize_t read_part(const struct core *core, uint64_t address, void *buffer, size_t size)
{
	const Elf64_Phdr *segment = segment_at(core, address);
	uint64_t skipped = segment ? address - segment->p_vaddr : 0;
	if (segment && skipped < segment->p_filesz)
		return pread(core->fd, buffer, MIN(size, segment->p_filesz - skipped),
			     (off_t)(segment->p_offset + skipped));
	const struct map_line *line = line_at(core, address);
	const struct core_binary *binary = binary_of(core, line);
	return binary ? pread(binary->fd, buffer, MIN(size, line->end - address),
			      (off_t)(line->offset + address - line->start))
		      : 0;
}

static size_t core_read(const struct core *core, uint64_t address, void *buffer, size_t size)
{
	size_t done = 0;
	for (ssize_t got; done < size; done += got) {
		got = read_part(core, address + done, (uint8_t *)buffer + done, size - done);
		if (got <= 0)
			break;
	}
	return done;
}

static void add_thread(struct core *core, const struct elf_prstatus *status)
{
	// gcore stops the process with SIGSTOP, or says that it did.
	if (!core->threads.count && status->pr_cursig != SIGSTOP && status->pr_cursig != SIGTRAP)
		core->signal = status->pr_cursig;
	PUSH(&core->threads,
	     { status->pr_pid, status->pr_pid, registers_from_core(status->pr_reg) });
}

static void identify(struct core *core, const struct elf_prpsinfo *info, bool whole_command)
{
	size_t length = strnlen(info->pr_psargs, sizeof info->pr_psargs);
	while (length && info->pr_psargs[length - 1] == ' ')
		length--;
	identity_unref(core->identity);
	core->identity = NEW(struct identity);
	*core->identity = (struct identity){
		.references = 1,
		.pid = info->pr_pid,
		.parent_pid = info->pr_ppid,
		.uid = info->pr_uid,
		.name = xstrndup(info->pr_fname, sizeof info->pr_fname),
		.command = (whole_command ? cmdline_join : cmdline_reduce)(info->pr_psargs, length),
	};
}

// Gives the contents of NT_FILE.
static struct error *read_notes(struct core *core, const Elf64_Phdr *segment,
				const struct core_options *options, struct cursor *files)
{
	if (segment->p_offset > core->size || segment->p_filesz > core->size - segment->p_offset)
		return cut_short();
	if (segment->p_filesz > MOST_NOTE_BYTES)
		return error_new("its list of threads is larger than %d MB", MOST_NOTE_BYTES >> 20);
	core->notes = xmalloc(segment->p_filesz + 1);
	if (!read_exactly(core, segment->p_offset, core->notes, segment->p_filesz))
		return error_errno(errno, "read it");
	struct cursor notes = cursor_over(core->notes, segment->p_filesz);
	for (struct note note; note_next(&notes, &note);) {
		struct elf_prstatus status;
		struct elf_prpsinfo info;
		if (text_equal(note.owner, "LINUX") && core->threads.count &&
		    cursor_left(&note.contents))
			registers_add_note(&core->threads.items[core->threads.count - 1].saved,
					   note.type, note.contents.at,
					   cursor_left(&note.contents));
		if (!text_equal(note.owner, "CORE"))
			continue;
		if (note.type == NT_PRSTATUS && cursor_copy(&note.contents, &status, sizeof status))
			add_thread(core, &status);
		if (note.type == NT_PRPSINFO && cursor_copy(&note.contents, &info, sizeof info))
			identify(core, &info, options->whole_command);
		if (note.type == NT_FILE)
			*files = note.contents;
		for (Elf64_auxv_t pair;
		     note.type == NT_AUXV && cursor_copy(&note.contents, &pair, sizeof pair);) {
			if (pair.a_type == AT_ENTRY)
				core->entry = pair.a_un.a_val;
			if (pair.a_type == AT_SYSINFO_EHDR)
				core->vdso = pair.a_un.a_val;
			if (pair.a_type == AT_PAGESZ)
				core->page_bytes = pair.a_un.a_val;
		}
	}
	if (!core->identity || !core->threads.count)
		return error_new("it lists no threads, so it is not the core of a Linux process");
	return NULL;
}

static int compare_lines(const void *left, const void *right)
{
	const struct map_line *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

static void sort_lines(struct core *core)
{
	if (core->maps.lines.count)
		qsort(core->maps.lines.items, core->maps.lines.count, sizeof(struct map_line),
		      compare_lines);
}

// NT_FILE has a count, a unit for offsets, a start, end and offset for each mapping, and the paths.
static void list_files(struct core *core, struct cursor note)
{
	uint64_t count = cursor_uint(&note, WORD), unit = cursor_uint(&note, WORD);
	struct cursor ranges = cursor_split(&note, MIN(count, MOST_SEGMENTS) * 3 * WORD);
	struct map latest = { 0 }; // From a path to its binary. A file may be loaded twice.
	for (const char *path; cursor_left(&ranges) && (path = cursor_text(&note));) {
		struct map_line line = { .path = path };
		line.start = cursor_uint(&ranges, WORD);
		line.end = cursor_uint(&ranges, WORD);
		line.offset = cursor_uint(&ranges, WORD) * unit;
		uint64_t *inode = map_get(&latest, path, strlen(path), sizeof *inode);
		if ((!*inode || !line.offset) && core->binaries.count < MOST_BINARIES) {
			PUSH(&core->binaries, { path, line.offset ? 0 : line.start, .fd = -1 });
			*inode = core->binaries.count;
		}
		line.inode = *inode;
		PUSH(&core->maps.lines, line);
	}
	map_clear(&latest);
	sort_lines(core);
}

// gcore says nothing about a mapping that it leaves out.
static bool may_be_code(const struct core_binary *binary, const struct map_line *line,
			uint64_t page)
{
	FOR_EACH(segment, &binary->code)
		if (line->offset >= segment->p_offset / page * page &&
		    line->offset + (line->end - line->start) <
			    segment->p_offset + segment->p_filesz + page)
			return true;
	return !binary->code.count && binary->problem;
}

static void complete_maps(struct core *core)
{
	struct maps anonymous = { 0 };
	uint64_t page = core->page_bytes ?: (uint64_t)getpagesize();
	FOR_EACH(range, &core->loaded) {
		// An inode makes it be copied from the core: pmpd's own is from another kernel.
		bool is_vdso = range->start == core->vdso;
		if (!line_at(core, range->start))
			PUSH(&anonymous.lines,
			     { range->start, range->end, .path = is_vdso ? "[vdso]" : "",
			       .inode = is_vdso ? UINT64_MAX : 0 });
	}
	FOR_EACH(line, &anonymous.lines)
		PUSH(&core->maps.lines, *line);
	maps_clear(&anonymous);
	sort_lines(core);
	FOR_EACH(line, &core->maps.lines) {
		const Elf64_Phdr *segment = segment_at(core, line->start);
		const struct core_binary *binary = binary_of(core, line);
		line->executable = segment ? segment->p_flags & PF_X
					   : binary && may_be_code(binary, line, page);
		line->readable = (binary && binary->fd >= 0) ||
				 core_read(core, line->end - 1, &(char){ 0 }, 1);
	}
}

// 0 if there is no descriptor of a thread there.
static pid_t read_glibc_id(const struct core *core, uint64_t descriptor)
{
	uint64_t self = 0;
	pid_t tid = 0;
	core_read(core, descriptor + GLIBC_THREAD_SELF, &self, sizeof self);
	core_read(core, descriptor + GLIBC_THREAD_TID, &tid, sizeof tid);
	return self == descriptor + GLIBC_THREAD_SELF_TARGET && tid > 0 ? tid : 0;
}

// Locks and interpreters know a thread by the id that glibc keeps for it. That differs from the
// core's if gcore ran outside the process's container.
static void read_inner_ids(struct core *core)
{
	bool has_glibc = false;
	FOR_EACH(binary, &core->binaries)
		has_glibc |= strstr(binary->path, "/libc.so.6") || strstr(binary->path, "/libc-2.");
	uint64_t below = 0; // The same for every thread.
	FOR_EACH(thread, &core->threads) {
		uint64_t pointer = thread->saved.thread_pointer;
		while (thread == core->threads.items && below != GLIBC_THREAD_MOST_BELOW &&
		       !read_glibc_id(core, pointer - below))
			below += 2 * WORD;
		if (has_glibc)
			thread->inner_id = read_glibc_id(core, pointer - below) ?: thread->tid;
	}
}

static void read_call(const struct core *core, struct core_thread *thread)
{
	struct saved_registers *saved = &thread->saved;
	const uint64_t *value = saved->general.value;
	uint8_t code[8] = { 0 };
	core_read(core, value[REGISTER_PC] - sizeof code / 2, code, sizeof code);
	registers_add_code(saved, code);
	thread->call = (struct proc_syscall){ syscall_meant(saved->syscall, saved->arguments),
					      .sp = value[REGISTER_SP], .pc = value[REGISTER_PC] };
	memcpy(thread->call.arguments, saved->arguments, sizeof saved->arguments);
}

struct error *core_open(const char *path, struct core **out)
{
	struct stat file;
	AUTO(close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), plain = -1;
	if (fd < 0 || fstat(fd, &file))
		return error_errno(errno, "open it");
	if (!S_ISREG(file.st_mode))
		return error_remedy(error_new("it is not a regular file"),
				    "Save the core in a file first.");
	struct error *err = unpack_prepare(fd, &plain);
	if (err)
		return err;
	struct core *core = *out = NEW(struct core);
	core->written_us = file.st_mtim.tv_sec * SECOND_US + file.st_mtim.tv_nsec / 1000;
	core->fd = plain < 0 ? TAKE_FD(fd) : TAKE_FD(plain);
	core->packed_fd = TAKE_FD(fd);
	return NULL;
}

struct error *core_load(struct core *core, const struct core_options *options)
{
	struct error *err = core->packed_fd < 0 ? NULL : unpack(core->packed_fd, core->fd);
	if (err)
		return err;
	core->full_size = core->size = lseek(core->fd, 0, SEEK_END);
	Elf64_Phdr notes = { 0 };
	struct cursor files = cursor_over(NULL, 0);
	err = read_headers(core, &notes);
	err = err ? err : read_notes(core, &notes, options, &files);
	if (err)
		return err;
	list_files(core, files);
	struct core_binary *program = core_binary_at(core, core->entry);
	AUTO(target_close) struct target *memory = core_target(core);
	struct binary_search search = { memory, options->path, core->written_us, options->sysroot };
	FOR_EACH(binary, &core->binaries) {
		bool is_program = program && text_equal(binary->path, program->path);
		binaries_find(&search, is_program ? options->executable : NULL, binary);
	}
	if (program)
		core->identity->executable = xstrdup(program->path);
	core->program = program;
	complete_maps(core);
	read_inner_ids(core);
	FOR_EACH(thread, &core->threads)
		read_call(core, thread);
	if (options->executable && program && program->problem)
		return error_new("%s", program->problem);
	return NULL;
}

void core_close(struct core *core)
{
	if (!core)
		return;
	FOR_EACH(binary, &core->binaries) {
		close_auto(&binary->fd);
		free(binary->code.items);
		free(binary->problem);
	}
	identity_unref(core->identity);
	maps_clear(&core->maps);
	close_auto(&core->fd);
	close_auto(&core->packed_fd);
	free(core->binaries.items);
	free(core->threads.items);
	free(core->loaded.items);
	free(core->segments);
	free(core->notes);
	free(core);
}

static size_t read_pieces(struct target *target, const struct iovec *pieces, size_t count,
			  void *buffer)
{
	size_t done = 0;
	for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
		size_t got = core_read(target->self, (uint64_t)piece->iov_base,
				       (uint8_t *)buffer + done, piece->iov_len);
		done += got;
		if (got < piece->iov_len)
			break;
	}
	return done;
}

static bool copy_maps(struct target *target, struct maps *out)
{
	*out = (struct maps){ 0 };
	FOR_EACH(line, &((struct core *)target->self)->maps.lines)
		PUSH(&out->lines, *line);
	return true;
}

static bool still_maps(struct target *target, uint64_t start, uint64_t end, const char *path)
{
	return true;
}

static int locate_mapped(struct target *target, const struct map_line *mapping)
{
	const struct core_binary *binary = binary_of(target->self, mapping);
	return binary ? fcntl(binary->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

// A file such as /tmp/perf-PID.map may be another process's by now.
static int locate(struct target *target, const char *path)
{
	return -1;
}

static pid_t inner_id(struct target *target, pid_t tid)
{
	FOR_EACH(thread, &((struct core *)target->self)->threads)
		if (thread->tid == tid)
			return thread->inner_id;
	return tid;
}

struct target *core_target(struct core *core)
{
	static const struct target_ops ops = { read_pieces,   copy_maps, still_maps,
					       locate_mapped, locate,    inner_id };
	return target_new(&ops, core, core->identity, 0);
}
