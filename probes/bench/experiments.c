#include "probes/bench/experiments.h"

#include "lib/text.h"

const struct experiment *const experiments[] = {
#define EXPERIMENT(name) &name##_experiment,
#include "probes/bench/experiments.def"
};

int experiment_row(const char *name)
{
    for (int row = 0; row < EXPERIMENT_COUNT; row++)
        if (strcasecmp(experiments[row]->name, name) == 0)
            return row;
    return -1;
}

bool cases_include(const char *const *cases, const char *name)
{
    while (*cases && !streq(*cases, name))
        cases++;
    return *cases;
}

static void explain_unknown(const char *name, char *error)
{
    CLEANUP(text_free) struct text names = { 0 };

    for (size_t i = 0; i < EXPERIMENT_COUNT; i++)
        text_printf(&names, "%s%s", i ? ", " : "", experiments[i]->name);
    snprintf(error, REASON_SIZE, "unknown experiment \"%.40s\": use %s", name, names.data);
}

bool selection_add(struct selection *selection, const char *names, char error[REASON_SIZE])
{
    CLEANUP(free_pointer) char *copy = check_alloc(strdup(names));
    char *rest = copy;
    const char *name = strtok_r(rest, ", ", &rest) ?: "";

    for (; name; name = strtok_r(rest, ", ", &rest)) {
        int row = experiment_row(name);
        size_t at = 0;

        if (row < 0) {
            explain_unknown(name, error);
            return false;
        }
        while (at < selection->count && selection->experiment[at] != experiments[row])
            at++;
        selection->experiment[at] = experiments[row];
        selection->count = MAX(selection->count, at + 1);
    }
    return true;
}

bool selection_filter(struct selection *selection, const char *cases, char error[REASON_SIZE])
{
    CLEANUP(free_pointer) char *copy = check_alloc(strdup(cases));
    bool wanted[EXPERIMENT_COUNT] = { false };
    char *rest = copy;
    const char *name = strtok_r(rest, ", ", &rest) ?: "";
    size_t kept = 0;

    if (!*cases)
        return true;
    for (; name; name = strtok_r(rest, ", ", &rest)) {
        bool known = false;

        for (size_t i = 0; i < selection->count; i++)
            if (cases_include(selection->experiment[i]->cases, name))
                known = wanted[i] = true;
        snprintf(error, REASON_SIZE, "unknown case \"%.40s\" here: see thpmon bench --list", name);
        if (!known)
            return false;
    }
    for (size_t i = 0; i < selection->count; i++)
        if (wanted[i])
            selection->experiment[kept++] = selection->experiment[i];
    selection->count = kept;
    return true;
}
