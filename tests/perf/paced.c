/* paced SOCKET RATE KEYS: a paced Redis client. It asks for random keys, one at a time, and writes
 * two doubles for each: the monotonic time, and the latency. It ends when Redis does. */
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base.h"

static bool get(int link, long key)
{
    char request[64], reply[1024];
    ssize_t got;

    FORMAT(request, "GET key:%ld\r\n", key);
    if (send(link, request, strlen(request), MSG_NOSIGNAL) < 0)
        return false;
    got = recv(link, reply, sizeof reply, 0);
    return got > 8 && reply[0] == '$' && reply[got - 1] == '\n';
}

int main(int count, char **arguments)
{
    struct sockaddr_un address = { AF_UNIX };
    int link = socket(AF_UNIX, SOCK_STREAM, 0);
    double due = monotonic();

    if (count != 4)
        return 2;
    FORMAT(address.sun_path, "%s", arguments[1]);
    if (connect(link, (struct sockaddr *)&address, sizeof address) < 0)
        return 1;
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        /* A request that a slow reply held back has been waiting since it was due. */
        double record[2] = { due += 1 / strtod(arguments[2], NULL) };

        if (monotonic() < due) {
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                            &(struct timespec){ (time_t)due, (long)((due - floor(due)) * 1e9) },
                            NULL);
            due = record[0] = monotonic();
        }
        if (!get(link, lrand48() % strtol(arguments[3], NULL, 10)))
            return 0;
        record[1] = monotonic() - record[0];
        fwrite(record, sizeof record, 1, stdout);
    }
}
