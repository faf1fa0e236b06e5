/* The THP mode in force is not the one that someone asked for elsewhere. */
#include "daemon/findings/remedy.h"

/* How freely a mode gives THPs; -1 for a word that is no mode. */
static int mode_rank(const char *mode)
{
    return streq(mode, "always") ? 2 : streq(mode, "madvise") ? 1 : streq(mode, "never") ? 0 : -1;
}

static void remedy(const struct rule_input *input, struct finding *finding, const char *file,
                   const char *wanted, const char *present)
{
    evidence(finding, "thp_anon_bytes", input->facts->memory.thp_anon);
    evidence(finding, "uptime_seconds", input->facts->uptime);
    advise_word(&finding->steps,
                "If that was not meant, put it back. Running programs keep their THPs:", file,
                wanted, present);
    advise(&finding->steps,
           "Find the writer, perhaps tuned, a unit or a node agent, and keep the setting in one "
           "place:",
           "grep -rlsi transparent_huge /etc /usr/lib/tuned /usr/lib/tmpfiles.d", NULL);
}

void judge_policy_override(const struct rule_input *input, struct finding *finding)
{
    const struct window *window = input->window;
    const char *boot = input->facts->boot.sets_thp_mode ? input->facts->boot.thp_mode : NULL;
    const char *enabled = input->facts->thp.enabled;
    struct thp_mode effective = facts_effective_mode(input->facts);
    char file[128];

    FORMAT(file, "/%s/enabled", input->facts->thp.directory);
    if (!*enabled)
        return cannot_judge(input, "the THP policy was not observed");
    if (boot && mode_rank(boot) < 0) {
        finding_set(finding, SEVERITY_INFO,
                    "The kernel ignored transparent_hugepage=%.40s at boot, and the mode is %s",
                    boot, enabled);
        evidence(finding, "thp_anon_bytes", input->facts->memory.thp_anon);
        advise(&finding->steps, "On the kernel command line, spell it always, madvise or never.",
               NULL, NULL);
    } else if (boot && !streq(boot, enabled)) {
        /* It hurts once programs hold THPs that the boot option was to keep from them. */
        bool hurts =
            mode_rank(effective.mode) > mode_rank(boot) && input->facts->memory.thp_anon > 0;

        finding_set(finding, hurts ? SEVERITY_WARNING : SEVERITY_INFO,
                    "The host booted with transparent_hugepage=%s, but the mode is now %s", boot,
                    enabled);
        remedy(input, finding, file, boot, enabled);
    } else if (!streq(effective.mode, enabled) && !input->facts->boot.sets_thp_sizes) {
        finding_set(finding, SEVERITY_INFO,
                    "The mode reads %s, but %s THPs have their own setting, %s", enabled,
                    show_bytes(facts_thp_size(input->facts)).text, effective.mode);
        remedy(input, finding, effective.file, "inherit", effective.mode);
    } else if (!boot && window && !streq(window->first_mode, enabled) &&
               input->facts->time - window->mode_changed < 2 * input->settings->sustained) {
        finding_set(finding, SEVERITY_INFO,
                    "The mode was %s when thpmon started, and has become %s", window->first_mode,
                    enabled);
        remedy(input, finding, file, window->first_mode, enabled);
    } else if (!input->facts->boot.known) {
        cannot_judge(input, "the kernel command line was not observed");
    }
}
