/* The registers, the signal frame and the stub of x86-64. */
#include "loader.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* The kernel's own results for a call that it will begin again. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

#define SYSCALL_BYTES 2
#define DIRECTION_FLAG 0x400
#define HAS_XSTATE_AND_SS 7 /* uc_flags */
/* In an XSAVE area: the part left to software, and the header with the features in use. */
enum { SOFTWARE_AT = 464, FEATURES_AT = 512, LEAST_XSAVE_BYTES = 576, X87_AND_SSE = 3 };

const uint16_t elf_machine = EM_X86_64;
const uint64_t sigreturn_code = 0x0f0000000fc0c748; /* mov $15, %rax; syscall */

/* rbx is the errand, and rsp the frame. The numbers are offsets in the errand. */
__asm__(".pushsection .rodata\n"
        ".globl stub, stub_finished, stub_end\n"
        ".hidden stub, stub_finished, stub_end\n"
        "stub:\n"
        "    call *0(%rbx)\n" /* __errno_location */
        "    mov %rax, %r12\n"
        "    mov (%rax), %r13d\n"
        "    xor %edi, %edi\n"
        "    mov 64(%rbx), %rsi\n"
        "    mov $1, %edx\n"
        "    call *8(%rbx)\n" /* reallocarray */
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    mov %rax, %r14\n"
        "    mov %rax, %rdi\n"
        "    mov %rbx, %rsi\n"
        "    mov 64(%rbx), %rcx\n"
        "    rep movsb\n"
        "    lea 72(%r14), %rdi\n"
        "    xor %esi, %esi\n"
        "    lea 2f(%rip), %rdx\n"
        "    mov %r14, %rcx\n"
        "    call *16(%rbx)\n" /* pthread_create */
        "    test %eax, %eax\n"
        "    jnz 1f\n"
        "    mov %r14, 88(%rbx)\n"
        "1:  mov %r13d, (%r12)\n"
        "    mov $39, %eax\n" /* getpid */
        "    syscall\n"
        "stub_finished:\n"
        "    mov $15, %eax\n" /* rt_sigreturn */
        "    syscall\n"
        "2:  endbr64\n" /* the new thread */
        "    push %rbx\n"
        "    mov %rdi, %rbx\n"
        "    mov 72(%rbx), %rdi\n"
        "    call *24(%rbx)\n" /* pthread_detach */
        "    lea 192(%rbx), %rdi\n"
        "    mov $2, %esi\n"   /* RTLD_NOW */
        "    call *32(%rbx)\n" /* dlopen */
        "    test %rax, %rax\n"
        "    jz 3f\n"
        "    mov %rax, %rdi\n"
        "    lea 96(%rbx), %rsi\n"
        "    call *40(%rbx)\n" /* dlsym */
        "    test %rax, %rax\n"
        "    jz 3f\n"
        "    lea 128(%rbx), %rdi\n"
        "    call *%rax\n"
        "    jmp 4f\n"
        "3:  call *48(%rbx)\n" /* dlerror */
        "    mov %rax, %rdi\n"
        "    call *56(%rbx)\n" /* strdup */
        "4:  mov %rax, 80(%rbx)\n"
        "    pop %rbx\n"
        "    ret\n"
        "stub_end:\n"
        ".popsection\n");

uint64_t pc_of(const struct user_regs_struct *registers) { return registers->rip; }

uint64_t sp_of(const struct user_regs_struct *registers) { return registers->rsp; }

uint64_t thread_pointer(const struct thread *thread) { return thread->registers.fs_base; }

bool save_extended(struct thread *thread) {
    thread->extended.type = NT_X86_XSTATE;
    thread->extended.size = sizeof thread->extended.bytes;
    return get_registers(thread->id, NT_X86_XSTATE, thread->extended.bytes,
                         &thread->extended.size) &&
           thread->extended.size < sizeof thread->extended.bytes;
}

bool will_restart(const struct thread *thread, struct call *call) {
    const struct user_regs_struct *r = &thread->registers;
    *call = (struct call){.number = (long)r->orig_rax,
                          .arguments = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}};
    return call->number >= 0 && -r->rax >= ERESTARTSYS && -r->rax <= ERESTART_RESTARTBLOCK;
}

/* It still fails if a handler is to run. A close has done its work whatever it returns. */
bool undo_interruption(struct user_regs_struct *registers, const struct call *seen) {
    (void)seen;
    long number = (long)registers->orig_rax;
    if (number < 0 || number == SYS_close || -registers->rax != EINTR)
        return false;
    registers->rax = (uint64_t)-ERESTARTNOHAND;
    return true;
}

/* The kernel refuses a frame with room for a feature, such as AMX, that the thread may not use. */
static uint32_t xsave_bytes(uint64_t features) {
    uint32_t bytes = LEAST_XSAVE_BYTES, size, offset, unused;
    for (unsigned feature = 2; feature < 64; feature++)
        if (features >> feature & 1) {
            __cpuid_count(0xD, feature, size, offset, unused, unused);
            bytes = offset + size > bytes ? offset + size : bytes;
        }
    return bytes;
}

/* Returns its address, or 0. */
static uint64_t write_extended(const struct thread *thread, const struct process *process,
                               uint64_t top) {
    uint64_t features;
    memcpy(&features, thread->extended.bytes + FEATURES_AT, sizeof features);
    uint32_t size = xsave_bytes(features), end = FP_XSTATE_MAGIC2;
    struct _fpx_sw_bytes software = {.magic1 = FP_XSTATE_MAGIC1,
                                     .extended_size = size + sizeof end,
                                     .xstate_bv = features | X87_AND_SSE,
                                     .xstate_size = size};
    uint64_t address = (top - software.extended_size) / 64 * 64;
    bool written = size <= thread->extended.size &&
                   poke(process, address, thread->extended.bytes, size) &&
                   poke(process, address + SOFTWARE_AT, &software, sizeof software) &&
                   poke(process, address + size, &end, sizeof end);
    return written ? address : 0;
}

bool prepare_stub(const struct thread *thread, const struct process *process, uint64_t stub_address,
                  uint64_t errand_address, struct user_regs_struct *registers) {
    struct user_regs_struct r = thread->registers;
    if (will_restart(thread, &(struct call){0})) {
        r.rax = r.orig_rax;
        r.rip -= SYSCALL_BYTES;
    }
    uint64_t extended = write_extended(thread, process, errand_address);
    uint64_t general[] = {r.r8,
                          r.r9,
                          r.r10,
                          r.r11,
                          r.r12,
                          r.r13,
                          r.r14,
                          r.r15,
                          r.rdi,
                          r.rsi,
                          r.rbp,
                          r.rbx,
                          r.rdx,
                          r.rax,
                          r.rcx,
                          r.rsp,
                          r.rip,
                          r.eflags,
                          r.cs | r.ss << 48};
    ucontext_t frame = {.uc_flags = HAS_XSTATE_AND_SS,
                        .uc_stack.ss_flags = KEEP_ALTERNATE_STACK,
                        .uc_mcontext.fpregs = (fpregset_t)extended};
    memcpy(frame.uc_mcontext.gregs, general, sizeof general);
    memcpy(&frame.uc_sigmask, &thread->blocked, sizeof thread->blocked);
    *registers = thread->registers;
    registers->rip = stub_address;
    registers->rsp = (extended - sizeof frame) / 16 * 16;
    registers->rbx = errand_address;
    registers->orig_rax = (uint64_t)-1; /* or the kernel would restart a call at the stub */
    registers->eflags &= ~(uint64_t)DIRECTION_FLAG;
    return extended && poke(process, registers->rsp, &frame, sizeof frame);
}
#endif
