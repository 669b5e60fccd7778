/* The errors after which no CUDA work of the process can succeed. */
#include "errors.h"

#include <stdio.h>

#include "state.h"
#include "submissions.h"
#include "symbols.h"

/* Those of which driver_types.h says that the process must be terminated and relaunched.
 * The driver's API has the same numbers. */
#define FATAL(error)                                                                               \
    { error, #error }
static const struct {
    int code;
    const char *name;
} fatal[] = {
    FATAL(cudaErrorContained),          FATAL(cudaErrorIllegalAddress),
    FATAL(cudaErrorLaunchTimeout),      FATAL(cudaErrorAssert),
    FATAL(cudaErrorHardwareStackError), FATAL(cudaErrorIllegalInstruction),
    FATAL(cudaErrorMisalignedAddress),  FATAL(cudaErrorInvalidAddressSpace),
    FATAL(cudaErrorInvalidPc),          FATAL(cudaErrorLaunchFailure),
    FATAL(cudaErrorTensorMemoryLeak),   FATAL(cudaErrorMpsClientTerminated),
    FATAL(cudaErrorExternalDevice),
};

uint32_t error_attrs(int code, const struct stream *stream) {
    int64_t values[] = {stream ? stream->id : JANUS_ABSENT, code};
    return janus_fields(JANUS_ATTRS, janus_name("stream error"), values, COUNT(values));
}

static uint32_t list_names(const struct suspects *suspects) {
    static char text[MAX_SUSPECTS * (MAX_SYMBOL_BYTES + 1)];
    size_t length = 0;
    for (size_t at = 0; at < MAX_SUSPECTS && at < suspects->count; at++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s", at ? "\n" : "",
                                   suspects->names[at]);
    return janus_name(text);
}

void call_failed(const struct janus_event *call, int code) {
    size_t at = 0;
    while (at < COUNT(fatal) && fatal[at].code != code)
        at++;
    if (at == COUNT(fatal) || atomic_exchange(&device_failed, true))
        return;
    struct suspects suspects = submissions_fail();
    uint32_t name = janus_name(fatal[at].name);
    uint32_t keys = janus_name("$device_error error $call $pending pending_count");
    int64_t values[] = {name, code, call->name,
                        suspects.count ? list_names(&suspects) : JANUS_ABSENT, suspects.count};
    janus_emit(
        &(struct janus_event){.kind = JANUS_MARK,
                              .start_ns = call->end_ns,
                              .end_ns = call->end_ns,
                              .lane = call->lane,
                              .name = name,
                              .attrs = janus_fields(JANUS_ATTRS, keys, values, COUNT(values))});
}
