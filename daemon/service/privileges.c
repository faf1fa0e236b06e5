#include "daemon/service/privileges.h"

#include <sys/capability.h>
#include <sys/prctl.h>

static void free_capabilities(cap_t *capabilities)
{
    cap_free(*capabilities);
}

int privileges_drop(bool keep_bpf)
{
    CLEANUP(free_capabilities) cap_t capabilities = must(cap_get_proc());
    cap_flag_value_t held = CAP_CLEAR;

    /* Kernels that had tracing backported, but not CAP_BPF, ask for CAP_SYS_ADMIN in its place. */
    const cap_value_t kept = CAP_IS_SUPPORTED(CAP_BPF) ? CAP_BPF : CAP_SYS_ADMIN;

    if (keep_bpf)
        cap_get_flag(capabilities, kept, CAP_PERMITTED, &held);
    cap_clear(capabilities);
    cap_set_flag(capabilities, CAP_PERMITTED, 1, &kept, held);
    cap_set_flag(capabilities, CAP_EFFECTIVE, 1, &kept, held);

    /* An empty inheritable set empties the ambient one. Without no_new_privs, root would get
     * everything back at its next exec. */
    if (cap_set_proc(capabilities) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return 0;
}
