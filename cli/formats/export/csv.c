#include "cli/formats/export/writers.h"
#include "common/text.h"
#include <inttypes.h>

static const char header[] = "pid,process,tid,thread,activity,wait,function,module,file,line,"
			     "samples,seconds,wall_seconds,cpu_seconds,stack\n";

// A spreadsheet would run a cell that begins like a formula, unless an apostrophe comes first.
// Semicolons are quoted too, since they separate cells in many locales.
static void put_text(FILE *file, const char *raw, char end)
{
	AUTO(free) char *text = text_printable(raw ? raw : "");
	char first = text[strspn(text, " ")];
	bool is_quoted = strpbrk(text, ",;\"");
	fputs(is_quoted ? "\"" : "", file);
	fputs(first && strchr("=+-@", first) ? "'" : "", file);
	for (const char *c = text; *c; c++) {
		if (*c == '"')
			putc('"', file);
		putc(*c, file);
	}
	fputs(is_quoted ? "\"" : "", file);
	putc(end, file);
}

static void put_id(FILE *file, int id)
{
	if (id > 0)
		fprintf(file, "%d", id);
	putc(',', file);
}

// In millionths, since printf's decimal point depends on the locale.
static void put_number(FILE *file, double *carry, double millionths)
{
	int64_t whole = export_round(carry, millionths);
	fprintf(file, "%" PRId64 ".%06" PRId64 ",", whole / 1000000, whole % 1000000);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;
	if (a->weight_us != b->weight_us)
		return a->weight_us > b->weight_us ? -1 : 1;
	return (a->stack->index > b->stack->index) - (a->stack->index < b->stack->index);
}

void export_csv(const struct profile *profile, FILE *file)
{
	// Samples that would print alike are one row.
	AUTO(free) struct sample *rows = xcalloc(profile->samples.count, sizeof *rows);
	AUTO(map_clear) struct map known = { 0 };
	FOR_EACH(sample, &profile->samples) {
		uint64_t key[] = { (uintptr_t)sample->thread, stack_signature(sample->stack, false),
				   sample->stack->frames[0]->line, sample->wait.activity,
				   (uintptr_t)sample->wait.name };
		struct sample **row = MAP_GET(&known, key, struct sample *);
		if (!*row) {
			*row = &rows[known.count - 1];
			**row = *sample;
			continue;
		}
		(*row)->weight_us += sample->weight_us;
		(*row)->amount.n += sample->amount.n;
		(*row)->amount.wall_us += sample->amount.wall_us;
		(*row)->amount.cpu_us += sample->amount.cpu_us;
	}
	double carries[4] = { 0 };
	qsort(rows, known.count, sizeof *rows, heaviest_first);
	fputs(header, file);
	for (const struct sample *row = rows; row < rows + known.count; row++) {
		const struct frame *leaf = row->stack->frames[0];
		AUTO(free) char *stack = export_fold_stack(row->stack);
		put_id(file, row->thread->process->pid);
		put_text(file, row->thread->process->name, ',');
		put_id(file, row->thread->tid);
		put_text(file, row->thread->name, ',');
		put_text(file, activity_names[row->wait.activity], ',');
		put_text(file, row->wait.name, ',');
		put_text(file, leaf->function->name, ',');
		put_text(file, leaf->function->module, ',');
		put_text(file, leaf->file, ',');
		put_id(file, leaf->line);
		put_number(file, &carries[0], row->amount.n * 1e6);
		put_number(file, &carries[1], row->weight_us);
		put_number(file, &carries[2], row->amount.wall_us);
		put_number(file, &carries[3], row->amount.cpu_us);
		put_text(file, stack, '\n');
	}
}
