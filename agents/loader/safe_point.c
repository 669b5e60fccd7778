/* Whether a stopped thread can call pthread_create: it must be in the middle of nothing that the
 * call would use, above all the allocator. */
#include <link.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "loader.h"

bool is_plain_wait(const struct call *call) {
    switch (call->number) {
    case SYS_futex: /* Conditions and semaphores. A plain FUTEX_WAIT may be the allocator's lock. */
        return (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    case SYS_recvfrom: /* With MSG_WAITALL, a stop returns what has come so far. */
        return !(call->arguments[3] & MSG_WAITALL);
    case SYS_recvmsg:
        return !(call->arguments[2] & MSG_WAITALL);
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
    case SYS_epoll_wait:
    case SYS_pause:
#endif
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_epoll_pwait:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
    case SYS_wait4:
    case SYS_waitid:
        return true;
    }
    return false;
}

/* An allocator reads the clock in the vDSO, and the unwinder runs under a lock of the linker's. */
static bool is_delicate(const struct process *process, const struct mapping *code) {
    return is_glibc(code) || !strcmp(code->name, "[vdso]") || !strncmp(code->name, "libgcc_s", 8) ||
           symbol_in(process, code, "calloc");
}

/* As the program starts, its libraries' code runs before glibc is ready. */
static bool is_linked(const struct process *process) {
    struct r_debug state;
    uint64_t address = glibc_symbol(process, "_r_debug");
    return address && peek(process, address, &state, sizeof state) && state.r_map &&
           state.r_state == RT_CONSISTENT;
}

bool is_at_safe_point(const struct thread *thread, const struct process *process) {
    struct call call;
    if (will_restart(thread, &call))
        return is_plain_wait(&call) && is_linked(process);
    const struct mapping *code = mapping_at(process, pc_of(&thread->registers));
    return code && !is_delicate(process, code) && is_linked(process);
}

/* A handler may have interrupted anything. It runs with its signal blocked, and its return
 * address is on the stack. */
static bool is_in_handler(const struct thread *thread, const struct process *process,
                          uint64_t stack_end) {
    static uint64_t words[STACK_BYTES / 8];
    uint64_t sp = sp_of(&thread->registers) / 8 * 8, code;
    size_t size = stack_end - sp < sizeof words ? stack_end - sp : sizeof words;
    if (!thread->blocked)
        return false;
    if (!peek(process, sp, words, size))
        return true;
    for (size_t at = 0; at < process->count; at++) {
        const struct mapping *each = &process->mappings[at];
        if (!each->executable || !(is_glibc(each) || !strcmp(each->name, "[vdso]")))
            continue;
        for (const uint64_t *word = words; word < words + size / 8; word++)
            if (each->start <= *word && *word < each->end && peek(process, *word, &code, 8) &&
                code == sigreturn_code)
                return true;
    }
    return false;
}

/* A coroutine's stack may be tiny, with another just below. A thread's own ends in its TLS. */
bool has_sound_stack(const struct thread *thread, const struct process *process) {
    uint64_t sp = sp_of(&thread->registers), lowest = sp - STACK_BYTES;
    const struct mapping *stack = mapping_at(process, sp);
    if (!stack || is_in_handler(thread, process, stack->end))
        return false;
    if (strcmp(stack->name, "[stack]"))
        return stack == mapping_at(process, thread_pointer(thread)) && lowest >= stack->start;
    /* Reading makes the main stack grow, if it may. */
    return lowest >= stack->start ||
           (!mapping_at(process, lowest) && peek(process, lowest, &(char){0}, 1));
}
