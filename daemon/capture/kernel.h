// Which kernels cannot be trusted with a one-shot perf timer.
//
// Commit 18dbcbfabfff (6.16) freezes the whole host when such a timer fires: its interrupt handler
// cancels the timer, and waits for itself to finish. The fix, eb3182ef0405, lets the timer outlive
// its event (CVE-2026-23014), and ff5860f5088e ended that in 6.18.6 and 6.19-rc5. Neither fault can
// be probed for, so this goes by the version.
#pragma once
#include <stdbool.h>

#define KERNEL_WITH_SAFE_TIMERS "6.18.6"

bool kernel_timers_are_unsafe(void);
// The same, given uname's release and Ubuntu's /proc/version_signature, which may be empty.
bool kernel_release_is_unsafe(const char *release, const char *signature);
