/* The THP mode in force is not the one that someone asked for elsewhere. */
#include "daemon/findings/remedy.h"

/* How freely a mode gives THPs; -1 for a word that is no mode. */
static int freedom(const char *mode)
{
    return streq(mode, "always") ? 2 : streq(mode, "madvise") ? 1 : streq(mode, "never") ? 0 : -1;
}

static void remedy(const struct view *view, struct finding *finding, const char *file,
                   const char *wanted, const char *present)
{
    evidence(finding, "thp_anon_bytes", gauge(view->now, M_THP_ANON));
    evidence(finding, "uptime_seconds", gauge(view->now, M_UPTIME));
    advise_word(finding,
                "If that was not meant, put it back. Running programs keep their THPs:", file,
                wanted, present);
    advise(finding,
           "Find the writer, perhaps tuned, a unit or a node agent, and keep the setting in one "
           "place:",
           "grep -rlsi transparent_huge /etc /usr/lib/tuned /usr/lib/tmpfiles.d", NULL);
}

void judge_policy_override(const struct view *view, struct finding *finding)
{
    const struct history *history = view->history;
    const char *boot = boot_option(view->now, "transparent_hugepage");
    struct policy policy = read_policy(view->now);
    char file[128];

    FORMAT(file, "%s/enabled", policy.directory);
    if (!*policy.enabled)
        return cannot_judge(finding, "the THP policy was not observed");
    if (boot && freedom(boot) < 0) {
        finding_set(finding, SEVERITY_INFO,
                    "The kernel ignored transparent_hugepage=%.40s at boot, and the mode is %s",
                    boot, policy.enabled);
        evidence(finding, "thp_anon_bytes", gauge(view->now, M_THP_ANON));
        advise(finding, "On the kernel command line, spell it always, madvise or never.", NULL,
               NULL);
    } else if (boot && !streq(boot, policy.enabled)) {
        /* It hurts once programs hold THPs that the boot option was to keep from them. */
        bool hurts = freedom(policy.effective) > freedom(boot) && gauge(view->now, M_THP_ANON) > 0;

        finding_set(finding, hurts ? SEVERITY_WARNING : SEVERITY_INFO,
                    "The host booted with transparent_hugepage=%s, but the mode is now %s", boot,
                    policy.enabled);
        remedy(view, finding, file, boot, policy.enabled);
    } else if (!streq(policy.effective, policy.enabled) && !boot_option(view->now, "thp_anon")) {
        finding_set(finding, SEVERITY_INFO,
                    "The mode reads %s, but %s THPs have their own setting, %s", policy.enabled,
                    show_bytes(gauge(view->now, M_THP_PAGE_SIZE)).text, policy.effective);
        remedy(view, finding, policy.effective_file, "inherit", policy.effective);
    } else if (!boot && history && !streq(history->first_mode, policy.enabled) &&
               history->time - history->mode_changed < 2 * view->settings->sustained) {
        finding_set(finding, SEVERITY_INFO,
                    "The mode was %s when thpmon started, and has become %s", history->first_mode,
                    policy.enabled);
        remedy(view, finding, file, history->first_mode, policy.enabled);
    } else if (gauge_of(view->now, M_COLLECTOR_SUCCESS, "boot") != 1) {
        cannot_judge(finding, "the kernel command line was not observed");
    }
}
