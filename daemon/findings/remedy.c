#include "daemon/findings/remedy.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

static char *copy(const char *string)
{
    return string ? clean_format("%s", string) : NULL;
}

void advise(struct finding *finding, const char *action, const char *command, const char *undo)
{
    if (finding->step_count < MAX_STEPS)
        finding->step[finding->step_count++] =
            (struct step){ copy(action), copy(command), copy(undo) };
}

static bool consists_of(const char *string, const char *allowed)
{
    return *string && !string[strspn(string, allowed)];
}

bool advise_word(struct finding *finding, const char *action, const char *file, const char *wanted,
                 const char *present)
{
    /* Both can come from a capture, which anyone may have written. */
    static const char plain[] = LETTERS "0123456789+_";
    CLEANUP(free_pointer) char *command = clean_format("echo %s > %s", wanted, file);
    CLEANUP(free_pointer) char *undo = clean_format("echo %s > %s", present, file);

    if (!consists_of(wanted, plain) || !consists_of(present, plain) || streq(wanted, present))
        return false;
    advise(finding, action, command, undo);
    return true;
}

bool advise_number(struct finding *finding, const char *action, const char *file, double wanted,
                   double present)
{
    return isfinite(wanted + present) &&
           advise_word(finding, action, file, show_real(wanted).text, show_real(present).text);
}

bool advise_khugepaged(const struct view *view, struct finding *finding, const char *action,
                       const char *name, double wanted, double present)
{
    char file[128];

    FORMAT(file, "%s/khugepaged/%s", read_policy(view->now).directory, name);
    return advise_number(finding, action, file, wanted, present);
}

/* NULL unless the cgroup is that of a system service whose name needs no quoting. */
static const char *plain_service(const char *cgroup)
{
    const char *unit, *suffix;

    if (!cgroup || !skip_prefix(cgroup, "/system.slice/"))
        return NULL;
    unit = strrchr(cgroup, '/') + 1;
    suffix = strrchr(unit, '.');
    return suffix && streq(suffix, ".service") && strlen(unit) <= 40 &&
                   consists_of(unit, LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.@-")
               ? unit
               : NULL;
}

void advise_launch(struct finding *finding, const char *action, const char *lines,
                   const char *prefix)
{
    const char *unit = plain_service(finding->cgroup);
    char sentence[400], file[128], command[512], undo[200];

    if (!unit) {
        FORMAT(sentence, "%s. Restart it like this; to undo, as before:", action);
        FORMAT(command, "%s COMMAND", prefix);
        advise(finding, sentence, command, NULL);
        return;
    }
    FORMAT(sentence, "%s, then restart %s:", action, unit);
    FORMAT(file, "/run/systemd/system/%s.d/%s.conf", unit, finding->id);
    FORMAT(command,
           "mkdir -p /run/systemd/system/%s.d && printf '%%s\\n' '[Service]' %s > %s && "
           "systemctl daemon-reload",
           unit, lines, file);
    FORMAT(undo, "rm %s && systemctl daemon-reload", file);
    advise(finding, sentence, command, undo);
}

void advise_opt_out(const struct view *view, struct finding *finding)
{
    if (!streq(read_policy(view->now).effective, "never"))
        advise(finding,
               "Restart that program alone without THPs: by its own switch (GODEBUG=disablethp=1, "
               "MALLOC_CONF=thp:never), or like this. To undo, start it as before:",
               "perl -e 'require \"syscall.ph\"; syscall &SYS_prctl,41,1,0,0,0;' "
               "-e 'exec @ARGV' COMMAND",
               NULL);
}

bool advise_no_waiting(const struct view *view, struct finding *finding)
{
    struct policy policy = read_policy(view->now);
    char file[128];

    FORMAT(file, "%s/defrag", policy.directory);
    return !streq(policy.defrag, "never") &&
           advise_word(finding,
                       "Let faults take base pages when no huge page is free, not wait:", file,
                       policy.can_defer ? "defer" : "never", policy.defrag);
}

void advise_less_thp(const struct view *view, struct finding *finding)
{
    struct policy policy = read_policy(view->now);

    if (streq(policy.effective, "always"))
        advise_word(finding,
                    "Give THPs only to programs that ask for them, then restart the service:",
                    policy.effective_file, "madvise", policy.effective);
    else if (streq(policy.effective, "madvise"))
        advise_word(finding, "As a last resort switch THP off, then restart the service:",
                    policy.effective_file, "never", policy.effective);
}

void advise_more_compaction(const struct view *view, struct finding *finding)
{
    double present = gauge(view->now, M_SYSCTL_PROACTIVENESS);
    double busy = view->recent.increase[KCOMPACTD_SECONDS] / view->recent.seconds;

    /* That would trade this finding for background_churn. */
    if (present < 60 && !(busy >= view->settings->churn_share / 2))
        advise_number(finding, "Have kcompactd keep more large blocks free, at some cost in CPU:",
                      "/proc/sys/vm/compaction_proactiveness", present + 20, present);
}
