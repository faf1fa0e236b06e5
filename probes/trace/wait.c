#include <poll.h>

#include "probes/trace/tracer.h"

bool tracer_wait_for(struct tracer *tracer, int fd, double seconds)
{
    struct pollfd watched[] = { { tracer ? tracer_fd(tracer) : -1, POLLIN }, { fd, POLLIN } };
    double end = monotonic() + seconds;

    while (seconds > 0) {
        if (poll(watched, LENGTH(watched), (int)ceil(fmin(seconds, 3600) * 1000)) < 0)
            return false;
        if (watched[0].revents)
            tracer_read(tracer);
        if (watched[1].revents)
            return true;
        seconds = end - monotonic();
    }
    return false;
}

void tracer_wait(struct tracer *tracer, double seconds)
{
    tracer_wait_for(tracer, -1, seconds);
}
