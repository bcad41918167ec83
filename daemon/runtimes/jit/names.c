#include "daemon/runtimes/jit/names.h"
#include "common/text.h"
#include "daemon/runtimes/provider.h"

struct label *jit_label(const char *name, const char *file, int line)
{
	AUTO(free) char *whole = text_cut(name, LONGEST_JIT_NAME);
	AUTO(free) char *copy = xstrdup(whole);
	struct source_frame parts = { whole };
	for (const struct provider *const *provider = providers; *provider; provider++)
		if ((*provider)->split_name && (*provider)->split_name(copy, &parts))
			break;
	if (file && line && (!parts.file || strstr(file, parts.file)))
		return label_new(parts.name, parts.file ? parts.file : file, line);
	return label_new(parts.name, parts.file && *parts.file ? parts.file : NULL, parts.line);
}
