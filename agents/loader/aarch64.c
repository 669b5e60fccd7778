/* The registers, the signal frame and the stub of 64-bit Arm.
 *
 * Here the kernel has wound an interrupted call back to its `svc` before it reports the stop. */
#include "loader.h"

#ifdef __aarch64__
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <ucontext.h>

#define SVC 0xd4000001
#define SVC_BYTES 4
#define BRANCH_TYPE 0xc00 /* of pstate */
enum { REGSET_SVE = 0x405, REGSET_STREAMING_SVE = 0x40b, REGSET_ZA = 0x40c };

const uint16_t elf_machine = EM_AARCH64;
const uint64_t sigreturn_code = 0xd4000001d2801168; /* mov x8, #139; svc #0 */

/* x19 is the errand, and sp the frame. The numbers are offsets in the errand. */
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        ".globl stub, stub_finished, stub_end\n"
        ".hidden stub, stub_finished, stub_end\n"
        "stub:\n"
        "    ldr x9, [x19, 0]\n" /* __errno_location */
        "    blr x9\n"
        "    mov x20, x0\n"
        "    ldr w21, [x0]\n"
        "    mov x0, 0\n"
        "    ldr x1, [x19, 64]\n"
        "    mov x2, 1\n"
        "    ldr x9, [x19, 8]\n" /* reallocarray */
        "    blr x9\n"
        "    cbz x0, 1f\n"
        "    mov x22, x0\n"
        "    ldr x1, [x19, 64]\n"
        "0:  sub x1, x1, 1\n"
        "    ldrb w2, [x19, x1]\n"
        "    strb w2, [x22, x1]\n"
        "    cbnz x1, 0b\n"
        "    add x0, x22, 72\n"
        "    adr x2, 2f\n"
        "    mov x3, x22\n"
        "    ldr x9, [x19, 16]\n" /* pthread_create */
        "    blr x9\n"
        "    cbnz w0, 1f\n"
        "    str x22, [x19, 88]\n"
        "1:  str w21, [x20]\n"
        "    mov x8, 172\n" /* getpid */
        "    svc 0\n"
        "stub_finished:\n"
        "    mov x8, 139\n" /* rt_sigreturn */
        "    svc 0\n"
        "2:  hint 34\n" /* the new thread; bti c */
        "    stp x19, x30, [sp, -16]!\n"
        "    mov x19, x0\n"
        "    ldr x0, [x19, 72]\n"
        "    ldr x9, [x19, 24]\n" /* pthread_detach */
        "    blr x9\n"
        "    add x0, x19, 192\n"
        "    mov x1, 2\n"         /* RTLD_NOW */
        "    ldr x9, [x19, 32]\n" /* dlopen */
        "    blr x9\n"
        "    cbz x0, 3f\n"
        "    add x1, x19, 96\n"
        "    ldr x9, [x19, 40]\n" /* dlsym */
        "    blr x9\n"
        "    cbz x0, 3f\n"
        "    mov x9, x0\n"
        "    add x0, x19, 128\n"
        "    b 4f\n"
        "3:  ldr x9, [x19, 48]\n" /* dlerror */
        "    blr x9\n"
        "    ldr x9, [x19, 56]\n" /* strdup */
        "4:  blr x9\n"
        "    add x1, x19, 80\n"
        "    stlr x0, [x1]\n"
        "    ldp x19, x30, [sp], 16\n"
        "    ret\n"
        "stub_end:\n"
        ".popsection\n");

uint64_t pc_of(const struct user_regs_struct *registers) { return registers->pc; }

uint64_t sp_of(const struct user_regs_struct *registers) { return registers->sp; }

uint64_t thread_pointer(const struct thread *thread) {
    uint64_t pointer = 0;
    get_registers(thread->id, NT_ARM_TLS, &pointer, &(size_t){sizeof pointer});
    return pointer;
}

/* How each of the scalable register sets begins. */
struct scalable {
    uint32_t size, max_size;
    uint16_t length, max_length, flags, reserved;
};

static struct scalable header_of(const struct thread *thread, int type) {
    struct scalable header = {0};
    get_registers(thread->id, type, &header, &(size_t){sizeof header});
    return header;
}

/* The frame holds only the 128 bits of each vector that every processor has, and a system call
 * ends SME's streaming mode. So a thread is not taken while it may be using more: that is, while
 * it runs with longer vectors live. A system call has discarded them already. */
bool save_extended(struct thread *thread) {
    struct scalable vectors = header_of(thread, REGSET_SVE);
    bool waits = will_restart(thread, &(struct call){0});
    if ((vectors.flags & 1 && !waits) || header_of(thread, REGSET_STREAMING_SVE).flags & 1 ||
        header_of(thread, REGSET_ZA).size > sizeof vectors)
        return false;
    thread->extended.type = NT_PRFPREG;
    thread->extended.size = sizeof(struct user_fpsimd_struct);
    return get_registers(thread->id, NT_PRFPREG, thread->extended.bytes, &thread->extended.size);
}

bool will_restart(const struct thread *thread, struct call *call) {
    *call = (struct call){.number = (long)thread->registers.regs[8]};
    memcpy(call->arguments, thread->registers.regs, sizeof call->arguments);
    return (uint32_t)ptrace(PTRACE_PEEKTEXT, thread->id, thread->registers.pc, 0L) == SVC;
}

/* The result has replaced the first argument, which is known only if the call was seen. */
bool undo_interruption(struct user_regs_struct *registers, const struct call *seen) {
    if (-registers->regs[0] != EINTR || (long)registers->regs[8] != seen->number ||
        registers->pc != seen->pc || registers->sp != seen->sp ||
        memcmp(registers->regs + 1, seen->arguments + 1, 5 * sizeof *seen->arguments))
        return false;
    registers->regs[0] = seen->arguments[0];
    registers->pc -= SVC_BYTES;
    return true;
}

bool prepare_stub(const struct thread *thread, const struct process *process, uint64_t stub_address,
                  uint64_t errand_address, struct user_regs_struct *registers) {
    const struct user_fpsimd_struct *saved = (const void *)thread->extended.bytes;
    struct fpsimd_context vectors = {
        .head = {FPSIMD_MAGIC, sizeof vectors}, .fpsr = saved->fpsr, .fpcr = saved->fpcr};
    memcpy(vectors.vregs, saved->vregs, sizeof vectors.vregs);
    struct {
        siginfo_t unused;
        ucontext_t context;
    } frame = {.context.uc_stack.ss_flags = KEEP_ALTERNATE_STACK};
    mcontext_t *machine = &frame.context.uc_mcontext;
    *registers = thread->registers;
    memcpy(machine->regs, registers->regs, sizeof machine->regs);
    machine->sp = registers->sp;
    machine->pc = registers->pc;
    machine->pstate = registers->pstate;
    memcpy(machine->__reserved, &vectors, sizeof vectors);
    memcpy(&frame.context.uc_sigmask, &thread->blocked, sizeof thread->blocked);
    registers->pc = stub_address;
    registers->sp = (errand_address - sizeof frame) / 16 * 16;
    registers->regs[19] = errand_address;
    registers->pstate &= ~(uint64_t)BRANCH_TYPE;
    return poke(process, registers->sp, &frame, sizeof frame);
}
#endif
