/* Uses all of NVTX that janus implements, across threads, fork and exec. */
#include <assert.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *on_thread(void *started) {
    nvtxRangePushW(L"wide é 漢 😀");
    nvtxRangeEnd(*(nvtxRangeId_t *)started);
    nvtxRangePop();
    return NULL;
}

int main(int argc, char **argv) {
    if (argc > 1) {
        nvtxRangePushA("after exec");
        nvtxRangePop();
        return 0;
    }
    assert(nvtxRangePop() < 0);
    nvtxRangeEnd(12345);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t registered = {.version = NVTX_VERSION,
                                        .size = sizeof registered,
                                        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                        .message.registered =
                                            nvtxDomainRegisterStringA(domain, "in domain")};

    /* Each domain has its own stack, so these overlap without nesting. */
    assert(nvtxRangePushA("outer") == 0);
    assert(nvtxDomainRangePushEx(domain, &registered) == 0);
    assert(nvtxRangePushEx(&(nvtxEventAttributes_t){.version = NVTX_VERSION}) == 1);
    assert(nvtxRangePop() == 1);
    assert(nvtxRangePop() == 0);
    usleep(1000);
    assert(nvtxDomainRangePop(domain) == 0);
    nvtxMarkA("mark");
    nvtxDomainMarkEx(domain, &registered);
    nvtxRangePushA("aten::add, seq = 4, op_id = 17");
    nvtxRangePop();

    nvtxRangeId_t started = nvtxRangeStartA("ended elsewhere");
    pthread_t thread;
    pthread_create(&thread, NULL, on_thread, &started);
    pthread_join(thread, NULL);
    nvtxRangeEnd(started);

    nvtxRangePushA("around fork");
    if (!fork()) {
        nvtxRangePop();
        nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &registered));
        execl(argv[0], argv[0], "again", NULL);
    }
    int status;
    wait(&status);
    nvtxRangePop();
    nvtxRangePushA("never ended");
    return status;
}
