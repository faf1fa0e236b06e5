"""A FUSE filesystem that counts the requests it gets: each would hang if its server were dead.

Every name in it is a file with the same content, or a directory if the name starts with "dir"."""
import contextlib
import ctypes
import errno
import os
import stat
import struct
import threading

LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 42
ROOT, FILE, DIRECTORY = 1, 2, 3
HEADER_SIZE, MNT_DETACH = 40, 2
LIBC = ctypes.CDLL(None, use_errno=True)


class Fuse(contextlib.AbstractContextManager):
    def __init__(self, path, content):
        self.path, self.content, self.askers = path, content, []
        self.device = os.open("/dev/fuse", os.O_RDWR)
        options = f"fd={self.device},rootmode=40000,user_id=0,group_id=0,allow_other"
        if LIBC.mount(b"counting", bytes(path), b"fuse", 0, options.encode()):
            raise OSError(ctypes.get_errno(), "cannot mount FUSE")
        threading.Thread(target=self.serve, daemon=True).start()

    def attributes(self, node):
        mode = (stat.S_IFREG if node == FILE else stat.S_IFDIR) | 0o755
        return struct.pack("6Q10I", node, len(self.content), *[0] * 7, mode, 1, *[0] * 5)

    def answer(self, operation, node, body):
        """Nothing may be cached."""
        if operation == INIT:
            return struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 4096)
        if operation == LOOKUP:
            found = DIRECTORY if body.startswith(b"dir") else FILE
            return struct.pack("4Q2I", found, 0, *[0] * 4) + self.attributes(found)
        if operation == GETATTR:
            return bytes(16) + self.attributes(node)
        if operation == OPEN:
            return bytes(16)
        if operation == READ:
            _, offset, size = struct.unpack_from("2QI", body)
            return self.content[offset:offset + size]
        return None

    def serve(self):
        with contextlib.suppress(OSError):
            while request := os.read(self.device, 1 << 20):
                _, operation, unique, node, _, _, pid = struct.unpack_from("2I2Q3I", request)
                if operation in (FORGET, BATCH_FORGET):
                    continue
                self.askers.append(pid)
                body = self.answer(operation, node, request[HEADER_SIZE:])
                error, body = (-errno.ENOSYS, b"") if body is None else (0, body)
                os.write(self.device, struct.pack("IiQ", 16 + len(body), error, unique) + body)

    def __exit__(self, *_):
        LIBC.umount2(bytes(self.path), MNT_DETACH)
