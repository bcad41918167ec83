#include "common/cgroups.h"
#include "common/text.h"

enum {
	ID_LENGTH = 64,
	SHORT_ID_LENGTH = 12,
};

static bool cut_suffix(struct cgroups_part *part, const char *suffix)
{
	int length = (int)strlen(suffix);
	if (part->length <= length ||
	    memcmp(part->start + part->length - length, suffix, length) != 0)
		return false;
	part->length -= length;
	return true;
}

// What `pick` makes of the last folder that it accepts. The kernel lists systemd's hierarchy last.
static struct cgroups_part find_last(const char *cgroups,
				     struct cgroups_part (*pick)(struct cgroups_part folder))
{
	struct cgroups_part found = { "" };
	for (const char *at = cgroups; at && *at && !text_starts_with(at, "\n" CGROUPS_NAME_KEY);) {
		struct cgroups_part folder = { at + 1, (int)strcspn(at + 1, "/\n") };
		struct cgroups_part picked = pick(folder);
		found = picked.length ? picked : found;
		at = folder.start + folder.length;
	}
	return found;
}

static struct cgroups_part pick_unit(struct cgroups_part folder)
{
	struct cgroups_part stem = folder;
	bool is_unit = cut_suffix(&stem, ".service") || cut_suffix(&stem, ".scope") ||
		       cut_suffix(&stem, ".socket") || cut_suffix(&stem, ".mount");
	return is_unit ? folder : (struct cgroups_part){ 0 };
}

// As in "ID", "docker-ID.scope" or "kubepods.slice:cri-containerd:ID".
static struct cgroups_part pick_id(struct cgroups_part folder)
{
	cut_suffix(&folder, ".scope");
	if (folder.length < ID_LENGTH)
		return (struct cgroups_part){ 0 };
	folder.length -= ID_LENGTH;
	const char *id = folder.start + folder.length;
	// conmon watches over a container from outside.
	bool is_id = strspn(id, "0123456789abcdef") == ID_LENGTH &&
		     (!folder.length || strchr("-:", id[-1])) && !cut_suffix(&folder, "-conmon-");
	return (struct cgroups_part){ id, is_id ? ID_LENGTH : 0 };
}

struct cgroups_part cgroups_unit(const char *cgroups)
{
	return find_last(cgroups, pick_unit);
}

struct cgroups_part cgroups_container_id(const char *cgroups)
{
	return find_last(cgroups, pick_id);
}

struct cgroups_part cgroups_container_name(const char *cgroups)
{
	const char *line = cgroups ? strstr(cgroups, "\n" CGROUPS_NAME_KEY) : NULL;
	const char *name = line ? line + strlen("\n" CGROUPS_NAME_KEY) : "";
	return (struct cgroups_part){ name, (int)strcspn(name, "\n") };
}

struct cgroups_part cgroups_container(const char *cgroups)
{
	struct cgroups_part name = cgroups_container_name(cgroups);
	if (name.length)
		return name;
	struct cgroups_part id = cgroups_container_id(cgroups);
	return (struct cgroups_part){ id.start, id.length ? SHORT_ID_LENGTH : 0 };
}
