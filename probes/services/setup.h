/* How a service has been started: its environment, its arguments and its unit. */
#pragma once

#include "probes/process/identify.h"
#include "probes/services/configuration.h"
#include "probes/services/unit.h"

/* All that a scan keeps of them: nothing that could be a secret. */
struct switch_state {
    bool is_known;    /* its environment could be read, and the program has not written over it */
    bool has_values;  /* a variable that its runtime's switches set has a value */
    bool is_asking;   /* it has its runtime's switch for THPs */
    bool is_refusing; /* it has the switch against them */
    bool is_pooling;  /* it has the switch for hugetlb pages */
};

/* It also sets the variable that the runtime must be given, where that is not the usual one. */
struct switch_state switch_state_read(struct root *root, pid_t pid, struct runtime_match *runtime);

/* The whole of it, which can hold secrets. Zero-initialised is unknown. */
struct service_setup {
    bool has_environment;
    struct list environment, arguments; /* of its largest process; they own their strings */
    struct unit_setup unit;
    struct own_configuration configuration;
};
void service_setup_read(struct service_setup *setup, struct root *root, pid_t pid,
                        enum runtime_id runtime, const char *cgroup);
void service_setup_free(struct service_setup *setup);

/* The value that the variable would have after a restart, as far as can be told; or NULL. */
const char *service_setup_value(const struct service_setup *setup, const char *name);

/* Whether a value that is NULL means that the variable has none. */
static inline bool service_setup_is_known(const struct service_setup *setup)
{
    return setup && (setup->has_environment || setup->unit.is_known);
}
