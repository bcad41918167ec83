#include "cli/commands/help.h"
#include "cli/render/page.h"

enum {
	COMMAND_COLUMN = 12,
	OPTION_COLUMN = 26,
	EXAMPLE_COLUMN = 40,
	WIDEST_HELP = 100,
};

static const struct example examples[] = {
	{ "pmp top 812", "Where process 812 spends its time" },
	{ "pmp dump nginx", "What every nginx thread is doing now" },
	{ "pmpd watch --unit redis --detach", "Record in the background" },
	{ "pmp timeline --since 8h", "What happened last night" },
	{ 0 },
};

static struct page *new_page(void)
{
	struct page *page = page_for_stdout();
	page->width = page->width ? MIN(page->width, WIDEST_HELP) : WIDEST_HELP;
	return page;
}

static void add_heading(struct page *page, const char *text)
{
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD, "%s", text);
}

static void add_entry(struct page *page, const char *term, size_t column, const char *meaning)
{
	column = MIN(column, page->width / 2);
	page_add(page, STYLE_PLAIN, "  %s", term);
	if (page->open.columns + 2 > column)
		page_end_line(page);
	page_add(page, STYLE_PLAIN, "%*s", (int)(column - page->open.columns), "");
	page_add_wrapped(page, STYLE_PLAIN, "%s", meaning);
}

static void add_examples(struct page *page, const struct example *example)
{
	add_heading(page, "Examples:");
	for (; example->line; example++)
		add_entry(page, example->line, EXAMPLE_COLUMN, example->meaning);
}

void help_print_overview(const struct command *const *commands, size_t count)
{
	AUTO(page_free) struct page *page = new_page();
	add_heading(page, "Usage: pmp COMMAND [TARGET...] [OPTION...]");
	page_add_wrapped(page, STYLE_PLAIN, "Show where a process spends its time, or is stuck.");
	add_heading(page, "Commands:");
	for (size_t i = 0; i < count; i++)
		add_entry(page, commands[i]->name, COMMAND_COLUMN, commands[i]->summary);
	add_examples(page, examples);
	page_skip_line(page);
	page_add_wrapped(
		page, STYLE_PLAIN,
		"TARGET is a PID or a process name. top, stuck and dump need no set-up; the "
		"rest read what pmpd recorded. See `pmp COMMAND --help` and pmp(1).");
	page_print(page);
}

void help_print_command(const struct command *command, const struct bound_flags *flags)
{
	AUTO(page_free) struct page *page = new_page();
	page_add_wrapped(page, STYLE_BOLD, "Usage: pmp %s [OPTION...] %s", command->name,
			 command->operands ? command->operands : "");
	page_add_wrapped(page, STYLE_PLAIN, "%s.", command->summary);
	add_heading(page, "Options:");
	FOR_EACH(bound, flags) {
		AUTO(free) char *term = flag_synopsis(bound->flag);
		add_entry(page, term, OPTION_COLUMN, bound->flag->help);
	}
	add_examples(page, command->examples);
	page_print(page);
}
