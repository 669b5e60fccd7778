/* What the files of the loader share.
 *
 * The loader borrows one thread of a running program, for one call of pthread_create. The new
 * thread loads the library, so the program's own never waits for the dynamic linker's locks.
 *
 * The borrowed thread runs a stub, which ends in rt_sigreturn on a frame that holds all its
 * registers. The loader stops it just short of that and restores them itself. So if the loader
 * is killed at any moment, the thread finds its own way back. */
#ifndef JANUS_LOADER_H
#define JANUS_LOADER_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

/* What the stub is given. It makes a copy on the heap for the new thread. */
enum { ERRNO, ALLOCATE, CREATE, DETACH, DLOPEN, DLSYM, DLERROR, STRDUP, FUNCTIONS };
struct errand {
    uint64_t functions[FUNCTIONS];
    uint64_t size, thread;
    uint64_t outcome; /* in the copy: PENDING, and then 0 or the address of an error's text */
    uint64_t copy;    /* its address, once the thread has started */
    char function[32], argument[64], library[PATH_MAX];
};
#define PENDING 1

_Static_assert(offsetof(struct errand, size) == 64 && offsetof(struct errand, function) == 96 &&
                   offsetof(struct errand, library) == 192,
               "the stubs have these numbers");

/* process.c. Reads and writes a process, by the id of one of its threads. */
struct mapping {
    uint64_t start, end;
    uint64_t header; /* where its file's first byte is mapped, or 0 */
    bool executable;
    char name[32]; /* without its folder */
};

struct process {
    int memory;
    struct mapping *mappings;
    size_t count;
};

bool open_process(struct process *process, pid_t thread);
void close_process(struct process *process);
bool peek(const struct process *process, uint64_t address, void *copy, size_t size);
bool poke(const struct process *process, uint64_t address, const void *bytes, size_t size);
const struct mapping *mapping_at(const struct process *process, uint64_t address);
bool is_glibc(const struct mapping *mapping);

/* The address of what the mapping's library exports, or else 0; and the same for all of glibc. */
uint64_t symbol_in(const struct process *process, const struct mapping *mapping, const char *name);
uint64_t glibc_symbol(const struct process *process, const char *name);

/* Executable bytes that the program never runs and never unmaps, or 0. */
uint64_t spare_code(const struct process *process, size_t size);

/* thread.c */
struct thread {
    pid_t id;
    int signal;       /* that it was about to take when it last stopped, or 0 */
    uint64_t blocked; /* its signal mask */
    struct user_regs_struct registers;
    struct {
        int type;
        size_t size;
        _Alignas(64) unsigned char bytes[1 << 15];
    } extended;
};

/* A system call, as /proc/PID/task/TID/syscall has it. */
struct call {
    long number;
    uint64_t arguments[6], sp, pc;
};

int64_t now_ns(void);
void sleep_ns(int64_t length_ns);
bool get_registers(pid_t id, int type, void *bytes, size_t *size);
bool set_registers(pid_t id, int type, const void *bytes, size_t size);

/* Both are false, with errno set, if the thread is not held and never was. `seen` is the call that
 * it was last seen to wait in, if any. A thread that `stop` has held must be let go. */
bool stop(struct thread *thread, const struct call *seen);
void let_go(const struct thread *thread);

/* Has a stopped thread start the errand, and puts it back as it was. Returns the address of the
 * errand's copy, or 0. */
uint64_t borrow(struct thread *thread, const struct process *process, uint64_t stub_address,
                const struct errand *errand);

/* safe_point.c. A thread that waits in any other call is not even stopped. */
bool is_plain_wait(const struct call *call);
bool is_at_safe_point(const struct thread *thread, const struct process *process);
bool has_sound_stack(const struct thread *thread, const struct process *process);

/* The most that the errand, the frame and the stub's calls take of the thread's stack. */
#define STACK_BYTES (64 << 10)

/* x86_64.c or aarch64.c */
extern const unsigned char stub[], stub_finished[], stub_end[];
extern const uint16_t elf_machine;
extern const uint64_t sigreturn_code; /* what a signal handler returns to */

uint64_t pc_of(const struct user_regs_struct *registers);
uint64_t sp_of(const struct user_regs_struct *registers);
uint64_t thread_pointer(const struct thread *thread);
bool save_extended(struct thread *thread);

/* Whether the thread will begin a system call anew when it goes on, and which. */
bool will_restart(const struct thread *thread, struct call *call);

/* Some calls fail with EINTR if they are merely stopped. True if the registers were changed. */
bool undo_interruption(struct user_regs_struct *registers, const struct call *seen);

/* Writes a signal frame below the errand, and gives the registers that run the stub. */
bool prepare_stub(const struct thread *thread, const struct process *process, uint64_t stub_address,
                  uint64_t errand_address, struct user_regs_struct *registers);

/* sigaltstack refuses these flags, so rt_sigreturn leaves the thread's own setting alone. */
#define KEEP_ALTERNATE_STACK (SS_ONSTACK | SS_DISABLE)

#endif
