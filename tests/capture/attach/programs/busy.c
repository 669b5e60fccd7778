/* Does one kind of work in rounds until its input ends, and checks each round.
 *
 * It prints "ready", and at the end the number of rounds. Whatever is amiss ends it with status 1.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition) ? 0 : (printf("%s, errno %d\n", #condition, errno), fflush(stdout), _exit(1), 0))

static bool has_ended(void) {
    int ready = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0);
    CHECK(ready >= 0);
    return ready > 0;
}

static void allocate(void) {
    unsigned char *blocks[256];
    for (int at = 0; at < 256; at++)
        *(blocks[at] = malloc(1100 + 37 * (size_t)at)) = (unsigned char)at;
    for (int at = 0; at < 256; at++) {
        CHECK(*blocks[at * 7 % 256] == at * 7 % 256);
        free(blocks[at * 7 % 256]);
    }
}

/* An error must still be there for dlerror, however long it is left. */
static void load(void) {
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    CHECK(library && !dlsym(library, "absent"));
    for (volatile int turn = 0; turn < 5000; turn++) {
    }
    CHECK(dlerror() && !dlclose(library));
}

typedef double vector __attribute__((vector_size(64)));

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static double
multiply(void) {
    static volatile double start = 1;
    vector a = (vector){1, 2, 3, 4, 5, 6, 7, 8} * start, b = a * 3, c = a * 5, d = a * 7;
    long double extended = start;
    for (int turn = 0; turn < 200000; turn++) {
        a = a * 1.0000001 + b * 1e-9, b = b * 0.9999999 + c * 1e-9;
        c = c * 1.0000002 + d * 1e-9, d = d * 0.9999998 + a * 1e-9;
        extended *= 1.0000001L;
    }
    a += b + c + d;
    return a[0] + a[1] + a[2] + a[3] + a[4] + a[5] + a[6] + a[7] + (double)extended;
}

/* With errno, the rounding mode, the signal mask and the alternate stack, which must all last. */
static void compute(void) {
    static char spare[1 << 16];
    static double first;
    sigset_t blocked;
    stack_t stack;
    if (!first) {
        sigemptyset(&blocked);
        sigaddset(&blocked, SIGUSR2);
        sigprocmask(SIG_SETMASK, &blocked, NULL);
        sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
        fesetround(FE_UPWARD);
        first = multiply();
    }
    *(volatile int *)&errno = EDOM;
    CHECK(multiply() == first && *(volatile int *)&errno == EDOM);
    CHECK(!sigprocmask(SIG_SETMASK, NULL, &blocked) && !sigaltstack(NULL, &stack));
    CHECK(sigismember(&blocked, SIGUSR2) && !sigismember(&blocked, SIGUSR1));
    CHECK(stack.ss_sp == spare);
}

/* The kernel fails this one with EINTR at any stop. */
static void wait_for_input(void) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    CHECK(!epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event));
    CHECK(epoll_wait(poller, &event, 1, -1) == 1);
}

/* And the same, often enough to be stopped on the way in and out. */
static void wait_briefly(void) {
    static int poller, pair[2];
    struct timeval limit = {.tv_usec = 1000};
    if (!poller) {
        poller = epoll_create1(0);
        socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
        setsockopt(*pair, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    }
    CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, 5) == 0);
    CHECK(recv(*pair, &(char){0}, 1, 0) == -1 && errno == EAGAIN);
    CHECK(!usleep(1000));
}

static void *nothing(void *unused) { return unused; }

/* The child needs every lock that the agent might have held. */
static void fork_once(void) {
    int status;
    pthread_t thread;
    pid_t child = fork();
    if (!child) {
        allocate();
        load();
        CHECK(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL));
        exit(7);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 7 << 8);
}

/* These two are never at a safe point, though they run their own code. */
static void spin(void) {
    for (volatile int turn = 0; turn < 1000000; turn++) {
    }
}

static void spin_to_the_end(void) {
    puts("ready");
    fflush(stdout);
    while (!has_ended())
        spin();
    puts("1");
    exit(0);
}

static void on_signal(int number) {
    (void)number;
    spin_to_the_end();
}

static void hide(const char *where) {
    static char stack[1 << 18];
    static ucontext_t coroutine;
    if (!strcmp(where, "handler")) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
    } else if (!strcmp(where, "coroutine")) {
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        makecontext(&coroutine, spin_to_the_end, 0);
        setcontext(&coroutine);
    }
}

static void (*round_of_work)(void);

static void *work(void *unused) {
    long rounds = 0;
    do
        round_of_work();
    while (++rounds % 8 || !has_ended());
    (void)unused;
    return (void *)rounds;
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*round)(void);
        bool two_threads;
    } kinds[] = {{"malloc", allocate, true},        {"dlopen", load, true},
                 {"vectors", compute, false},       {"epoll", wait_for_input, false},
                 {"timeouts", wait_briefly, false}, {"fork", fork_once, false}};
    pthread_t other;
    hide(words[count - 1]);
    size_t at = 0;
    while (strcmp(kinds[at].name, words[count - 1]))
        at++;
    round_of_work = kinds[at].round;
    CHECK(!kinds[at].two_threads || !pthread_create(&other, NULL, work, NULL));
    puts("ready");
    fflush(stdout);
    long rounds = (long)work(NULL);
    CHECK(!kinds[at].two_threads || !pthread_join(other, NULL));
    printf("%ld\n", rounds);
    return 0;
}
