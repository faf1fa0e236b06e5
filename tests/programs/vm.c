/* vm MIB OFFSET_PAGES [log]: a KVM guest that touches all its memory, which is on THPs of the host.
 * With an offset its slot is misaligned, and with "log" its writes are logged, as in a migration.
 * It prints "ready", and waits for its input's end. */
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "lib/base.h"

#define PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)

static int checked(int result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

/* Protected mode without paging, with the first and the last address to write in two registers. */
static void set_registers(int cpu, size_t size)
{
    struct kvm_segment flat = {
        .limit = UINT32_MAX, .type = 3, .present = 1, .db = 1, .s = 1, .g = 1
    };
    struct kvm_sregs special;

    checked(ioctl(cpu, KVM_GET_SREGS, &special), "KVM_GET_SREGS");
    special.ds = special.es = special.ss = special.cs = flat;
    special.cs.type = 11;
    special.cr0 |= 1;
    checked(ioctl(cpu, KVM_SET_SREGS, &special), "KVM_SET_SREGS");
    checked(ioctl(cpu, KVM_SET_REGS, &(struct kvm_regs){ .rax = PAGE, .rbx = size, .rflags = 2 }),
            "KVM_SET_REGS");
}

int main(int count, char **arguments)
{
    /* again: incb (%eax); add $4096, %eax; cmp %ebx, %eax; jb again; hlt */
    static const uint8_t code[] = { 0xfe, 0, 0x05, 0, 0x10, 0, 0, 0x39, 0xd8, 0x72, 0xf5, 0xf4 };
    const size_t size = strtoul(arguments[1], NULL, 10) * MIB;
    const int kvm = checked(open("/dev/kvm", O_RDWR | O_CLOEXEC), "/dev/kvm");
    const int vm = checked(ioctl(kvm, KVM_CREATE_VM, 0), "KVM_CREATE_VM");
    const int cpu = checked(ioctl(vm, KVM_CREATE_VCPU, 0), "KVM_CREATE_VCPU");
    char *ram = mmap(NULL, size + 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct kvm_userspace_memory_region slot = { .flags = count > 3 ? KVM_MEM_LOG_DIRTY_PAGES : 0,
                                                .memory_size = size };

    ram += -(uintptr_t)ram % HUGE_PAGE;
    checked(madvise(ram, size + HUGE_PAGE, MADV_HUGEPAGE), "madvise");
    memset(ram, 1, size + HUGE_PAGE);
    ram += strtoul(arguments[2], NULL, 10) * PAGE;
    slot.userspace_addr = (uintptr_t)memcpy(ram, code, sizeof code);
    checked(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &slot), "KVM_SET_USER_MEMORY_REGION");
    set_registers(cpu, size);
    checked(ioctl(cpu, KVM_RUN, 0), "KVM_RUN");
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
