#include "cli/verdict/finding.h"

const char *const verdict_names[VERDICT_COUNT] = {
	[VERDICT_DEADLOCK] = "deadlock",   [VERDICT_SPINNING] = "spinning",
	[VERDICT_LONG_CALL] = "long-call", [VERDICT_STOPPED] = "stopped",
	[VERDICT_BLOCKED] = "blocked",     [VERDICT_BUSY] = "busy",
	[VERDICT_WAITING] = "waiting",
};

const char *const severity_names[SEVERITY_UNKNOWN + 1] = { "ok", "warning", "critical", "unknown" };

void finding_clear(struct finding *finding)
{
	free(finding->pushed.items);
	free(finding->variables.items);
	free(finding->held.items);
	free(finding->chain.items);
}

void findings_clear(struct findings *findings)
{
	FOR_EACH(finding, findings)
		finding_clear(finding);
	free(findings->items);
	*findings = (struct findings){ 0 };
}
