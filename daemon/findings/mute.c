#include "daemon/findings/mute.h"

#include "probes/cgroup/match.h"

static const char *const ids[] = {
#define RULE(id, ...) #id,
#include "daemon/findings/rules.def"
#undef RULE
};

/* What follows the id: "" or ":TARGET". NULL if it is another rule's. */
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

/* A finding knows a process by its comm. The service with that process has the rest of the name. */
static void find_program(const struct service_scan *services, struct finding *finding)
{
    for (size_t i = 0; i < services->count && finding->process && finding->cgroup; i++) {
        const struct service *service = &services->service[i];

        if (streq(service->cgroup, finding->cgroup) && streq(service->comm, finding->process)) {
            FORMAT(finding->program, "%s", service->program);
            return;
        }
    }
}

static bool is_about(const struct finding *finding, const char *target)
{
    const char *cgroup =
        finding->subject.kind == SUBJECT_CGROUP ? finding->subject.name : finding->cgroup;

    return (cgroup && cgroup_named_ancestor(cgroup, target)) ||
           (finding->process && streq(finding->process, target)) || streq(finding->program, target);
}

void apply_mutes(const struct settings *settings, const struct service_scan *services,
                 struct finding *finding)
{
    find_program(services, finding);
    finding->muted = false;
    for (size_t i = 0; i < settings->mutes.count; i++) {
        const char *rest = after_id(settings->mutes.item[i], finding->id);

        if (rest && (!*rest || is_about(finding, rest + strlen(":"))))
            finding->muted = true;
    }
}
