#include "lib/privileges.h"

#include <sys/capability.h>
#include <sys/prctl.h>

static void free_capabilities(cap_t *capabilities)
{
    cap_free(*capabilities);
}

static cap_flag_value_t own_flag(cap_value_t capability, cap_flag_t set)
{
    CLEANUP(free_capabilities) cap_t own = check_alloc(cap_get_proc());
    cap_flag_value_t value = CAP_CLEAR;

    cap_get_flag(own, capability, set, &value);
    return value;
}

bool has_capability(int capability)
{
    return own_flag(capability, CAP_EFFECTIVE) == CAP_SET;
}

static void keep_if_held(cap_t kept, cap_value_t capability)
{
    cap_flag_value_t held = own_flag(capability, CAP_PERMITTED);

    cap_set_flag(kept, CAP_PERMITTED, 1, &capability, held);
    cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, held);
}

int privileges_drop(unsigned keep)
{
    CLEANUP(free_capabilities) cap_t kept = check_alloc(cap_init());

    /* Kernels that had tracing backported, but not CAP_BPF, ask for CAP_SYS_ADMIN in its place. */
    if (keep & KEEP_BPF)
        keep_if_held(kept, CAP_IS_SUPPORTED(CAP_BPF) ? CAP_BPF : CAP_SYS_ADMIN);
    if (keep & KEEP_PTRACE)
        keep_if_held(kept, CAP_SYS_PTRACE);
    if (keep & KEEP_PERFMON)
        keep_if_held(kept, CAP_PERFMON);
    if (keep & KEEP_LOG)
        keep_if_held(kept, CAP_SYSLOG);
    if (keep & KEEP_READ)
        keep_if_held(kept, CAP_DAC_READ_SEARCH);

    /* The ambient set shrinks with the inheritable one. Without no_new_privs, root would get
     * everything back at its next exec. */
    if (cap_set_proc(kept) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return 0;
}
