/* Stops one thread with ptrace, has it run the stub, and lets it go. The others run on. */
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#include "loader.h"

#define RED_ZONE 128
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
/* glibc's setuid waits for every thread to take this, with a lock that pthread_create needs. */
#define SIGSETXID 33

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void sleep_ns(int64_t length_ns) { nanosleep(&(struct timespec){.tv_nsec = length_ns}, NULL); }

bool get_registers(pid_t id, int type, void *bytes, size_t *size) {
    struct iovec set = {bytes, *size};
    bool got = !ptrace(PTRACE_GETREGSET, id, (long)type, &set);
    *size = set.iov_len;
    return got;
}

bool set_registers(pid_t id, int type, const void *bytes, size_t size) {
    return !ptrace(PTRACE_SETREGSET, id, (long)type, &(struct iovec){(void *)bytes, size});
}

static bool get_general(pid_t id, struct user_regs_struct *registers) {
    return get_registers(id, NT_PRSTATUS, registers, &(size_t){sizeof *registers});
}

static bool set_general(pid_t id, const struct user_regs_struct *registers) {
    return set_registers(id, NT_PRSTATUS, registers, sizeof *registers);
}

static bool set_blocked(pid_t id, uint64_t blocked) {
    return !ptrace(PTRACE_SETSIGMASK, id, sizeof blocked, &blocked);
}

/* The status of its next stop, or 0 if it has ended or called exec. */
static int next_stop(struct thread *thread) {
    int status;
    /* A main thread that ends before the others is never reported, so the caller's alarm ends us.
     */
    if (waitpid(thread->id, &status, __WALL) != thread->id || !WIFSTOPPED(status))
        return 0;
    bool takes_signal = !(status >> 16) && WSTOPSIG(status) != SYSTEM_CALL_STOP;
    thread->signal = takes_signal ? WSTOPSIG(status) : 0;
    return status;
}

bool stop(struct thread *thread, const struct call *seen) {
    if (ptrace(PTRACE_SEIZE, thread->id, 0L, (long)PTRACE_O_TRACESYSGOOD))
        return false;
    ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L);
    int status = next_stop(thread);
    bool held = status && get_general(thread->id, &thread->registers);
    if (held && undo_interruption(&thread->registers, seen))
        set_general(thread->id, &thread->registers);
    /* Any other stop is for a signal, or by job control. */
    if (held && status >> 8 == (SIGTRAP | PTRACE_EVENT_STOP << 8) &&
        !ptrace(PTRACE_GETSIGMASK, thread->id, sizeof thread->blocked, &thread->blocked))
        return true;
    let_go(thread);
    errno = EAGAIN;
    return false;
}

void let_go(const struct thread *thread) {
    ptrace(PTRACE_DETACH, thread->id, 0L, (long)thread->signal);
}

/* The stub makes a harmless system call before its rt_sigreturn. The stop that follows that is of
 * the kind that the thread was found in, so the kernel restarts its own call as it would have. */
static bool run_stub(struct thread *thread, uint64_t finished) {
    struct user_regs_struct now;
    int status;
    do {
        ptrace(PTRACE_SYSCALL, thread->id, 0L, (long)thread->signal);
        if (!(status = next_stop(thread)) || !get_general(thread->id, &now))
            return false;
    } while (WSTOPSIG(status) != SYSTEM_CALL_STOP || pc_of(&now) != finished);
    return !ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L) &&
           !ptrace(PTRACE_CONT, thread->id, 0L, 0L) && next_stop(thread);
}

/* After each step, the thread would be sound if it were let go. */
uint64_t borrow(struct thread *thread, const struct process *process, uint64_t stub_address,
                const struct errand *errand) {
    struct user_regs_struct registers;
    uint64_t address = (sp_of(&thread->registers) - RED_ZONE - errand->size) / 64 * 64, copy = 0;
    if (!poke(process, stub_address, stub, (size_t)(stub_end - stub)) ||
        !poke(process, address, errand, errand->size) ||
        !prepare_stub(thread, process, stub_address, address, &registers) ||
        !set_general(thread->id, &registers))
        return 0;
    set_blocked(thread->id, ~(UINT64_C(1) << (SIGSETXID - 1)));
    if (!run_stub(thread, stub_address + (uint64_t)(stub_finished - stub)))
        return 0;
    peek(process, address + offsetof(struct errand, copy), &copy, sizeof copy);
    if (set_registers(thread->id, thread->extended.type, thread->extended.bytes,
                      thread->extended.size) &&
        set_blocked(thread->id, thread->blocked))
        set_general(thread->id, &thread->registers);
    return copy;
}
