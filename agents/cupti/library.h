#ifndef JANUS_CUPTI_LIBRARY_H
#define JANUS_CUPTI_LIBRARY_H

#include "adapter.h"

#define CUPTI_FUNCTIONS(REQUIRED, OPTIONAL)                                                        \
    REQUIRED(GetVersion)                                                                           \
    REQUIRED(GetResultString)                                                                      \
    REQUIRED(ComputeCapabilitySupported)                                                           \
    REQUIRED(Subscribe)                                                                            \
    REQUIRED(Unsubscribe)                                                                          \
    REQUIRED(GetCallbackName)                                                                      \
    REQUIRED(EnableCallback)                                                                       \
    REQUIRED(GetDeviceId)                                                                          \
    REQUIRED(GetStreamIdEx)                                                                        \
    REQUIRED(SetThreadIdType)                                                                      \
    REQUIRED(ActivityRegisterTimestampCallback)                                                    \
    REQUIRED(ActivityRegisterCallbacks)                                                            \
    REQUIRED(ActivityEnable)                                                                       \
    REQUIRED(ActivityDisable)                                                                      \
    REQUIRED(ActivityFlushAll)                                                                     \
    REQUIRED(ActivityGetNextRecord)                                                                \
    REQUIRED(ActivityGetNumDroppedRecords)                                                         \
    OPTIONAL(ActivityEnableRuntimeApi)                                                             \
    OPTIONAL(ActivityEnableDriverApi)                                                              \
    OPTIONAL(ActivityEnableDeviceGraph)

#define UNSOUND_VERSION 130000 /* the wheel 13.0.48 */

#define CUPTI_POINTER(name) __typeof__(cupti##name) *name;

extern struct library {
    CUPTI_FUNCTIONS(CUPTI_POINTER, CUPTI_POINTER)
    const char *path;
    uint32_t version; /* as in cupti_version.h */
} cupti;

extern void *libcuda;

/* Fills `cupti` and `libcuda`, or tells the user why not. */
bool library_load(void);
const char *result_text(CUptiResult result);

#endif
