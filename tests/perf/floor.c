/* The least that a scrape can cost: floor REPLY FILE... reads each open file again for a request,
 * parses nothing, and sends the saved text REPLY with gzip. It prints its loopback port. */
#include <fcntl.h>
#include <libdeflate.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_FILES 256
#define ROOM (1 << 20)

static char text[ROOM], packed[ROOM], scratch[ROOM];

int main(int count, char **arguments)
{
    struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    int listener = socket(AF_INET, SOCK_STREAM, 0), files[MOST_FILES], client;
    socklen_t size = sizeof address;
    ssize_t length;

    if (count < 2 || count > MOST_FILES)
        return 2;
    for (int i = 1; i < count; i++)
        files[i] = open(arguments[i], O_RDONLY);
    length = read(files[1], text, ROOM);
    if (length <= 0 || bind(listener, (struct sockaddr *)&address, size) < 0 ||
        listen(listener, 1) < 0 || getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        return 1;
    dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
    for (; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        while (read(client, scratch, ROOM) > 0) {
            size_t bytes = libdeflate_gzip_compress(compressor, text, (size_t)length, packed, ROOM);
            int head;

            for (int i = 2; i < count; i++)
                if (pread(files[i], scratch, 16384, 0) < 0)
                    return 1;
            head = snprintf(scratch, ROOM,
                            "HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n"
                            "Content-Encoding: gzip\r\nContent-Length: %zu\r\n\r\n",
                            bytes);
            send(client, scratch, (size_t)head, MSG_MORE | MSG_NOSIGNAL);
            send(client, packed, bytes, MSG_NOSIGNAL);
        }
    }
    return 1;
}
