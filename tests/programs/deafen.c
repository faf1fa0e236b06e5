/* Preloaded into the daemon. While the file $DEAF_FILE exists, libmicrohttpd takes connections and
 * never serves them. */
#include <dlfcn.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

enum MHD_Result MHD_add_connection(struct MHD_Daemon *daemon, MHD_socket client_socket,
                                   const struct sockaddr *addr, socklen_t addrlen)
{
    __typeof__(MHD_add_connection) *real = dlsym(RTLD_NEXT, "MHD_add_connection");
    const char *file = getenv("DEAF_FILE");

    return file && access(file, F_OK) == 0 ? MHD_YES : real(daemon, client_socket, addr, addrlen);
}
