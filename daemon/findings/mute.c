#include "daemon/findings/mute.h"

#include <fnmatch.h>

static const char *const ids[] = {
#define RULE(id, ...) #id,
#include "daemon/findings/rules.def"
#undef RULE
};

/* What follows the id: "" or ":CGROUP". NULL if it is another rule's. */
static const char *after_id(const char *mute, const char *id)
{
    const char *rest = skip_prefix(mute, id);

    return rest && (!*rest || *rest == ':') ? rest : NULL;
}

static bool check_mute(const char *mute, char error[REASON_SIZE])
{
    CLEANUP(text_free) struct text known = { 0 };

    for (size_t i = 0; i < LENGTH(ids); i++) {
        const char *rest = after_id(mute, ids[i]);

        /* An unset variable in a script must not mute every cgroup. */
        if (rest)
            return !streq(rest, ":") ||
                   set_error(error, "findings.mute=%s: expected a cgroup after the colon", mute);
        text_printf(&known, "%s%s", i ? ", " : "", ids[i]);
    }
    return set_error(error, "findings.mute=%.40s: no such finding; expected one of %s", mute,
                     known.data);
}

bool check_mutes(const struct settings *settings, char error[REASON_SIZE])
{
    for (size_t i = 0; i < settings->mutes.count; i++)
        if (!check_mute(settings->mutes.item[i], error))
            return false;
    return true;
}

/* A pattern covers the cgroups below those that it matches. Without a leading slash it may start at
 * any name in the path. A backslash is not an escape, because systemd's names contain it. */
static bool covers(const char *given, const char *cgroup)
{
    const int flags = FNM_NOESCAPE | FNM_LEADING_DIR;
    char pattern[CGROUP_PATH_SIZE];
    size_t length;

    if (skip_prefix(given, "/sys/fs/cgroup/"))
        given += strlen("/sys/fs/cgroup");
    for (length = strlen(given); length && given[length - 1] == '/';)
        length--;
    FORMAT(pattern, "%s%.*s", *given == '/' ? "" : "*/", (int)length, given);
    return fnmatch(pattern, cgroup, flags) == 0;
}

bool is_muted(const struct settings *settings, const struct finding *finding)
{
    const char *cgroup =
        finding->subject.kind == SUBJECT_CGROUP ? finding->subject.name : finding->cgroup;

    for (size_t i = 0; i < settings->mutes.count; i++) {
        const char *rest = after_id(settings->mutes.item[i], finding->id);

        if (rest && (!*rest || (cgroup && covers(rest + 1, cgroup))))
            return true;
    }
    return false;
}
