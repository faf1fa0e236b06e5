/* periodic PERIOD LOAD: a service that wakes every PERIOD seconds and works for the share LOAD of
 * it. For each turn it writes two doubles: when it was due, and how long after that it was done.
 * It ends with its parent. */
#include <signal.h>
#include <sys/prctl.h>

#include "lib/base.h"

int main(int count, char **arguments)
{
    double period, work, due = monotonic();

    if (count != 3)
        return 2;
    period = strtod(arguments[1], NULL);
    work = period * strtod(arguments[2], NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        double record[2], until;

        /* After a long pause of the whole machine it starts afresh. */
        due = fmax(due + period, monotonic() - 100 * period);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){ (time_t)due, (long)((due - floor(due)) * 1e9) }, NULL);
        until = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + work;
        while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < until)
            continue;
        record[0] = due;
        record[1] = monotonic() - due;
        fwrite(record, sizeof record, 1, stdout);
    }
}
