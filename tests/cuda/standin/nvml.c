/* A stand-in libnvidia-ml. Each answer is read, when it is asked for, from the file that
 * STANDIN_NVML names. A line is "DEVICE KEY VALUE", where a VALUE of "!N" is error N, and a key
 * that is left out is not supported. Slice S of GPU G is device 100 * (G + 1) + S; the system is
 * -1. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SYSTEM (-1)
#define NUMBER(device) ((int)(size_t)(device)-1)
#define HANDLE(number) ((nvmlDevice_t)(size_t)((number) + 1))

static bool started;

static void require(bool holds, const char *rule) {
    if (!holds) {
        fprintf(stderr, "NVML RULE BROKEN: %s\n", rule);
        abort();
    }
}

static nvmlReturn_t text(int device, const char *key, char *value, unsigned length) {
    require(started || !strcmp(key, "init"), "nothing is asked before nvmlInit has succeeded");
    FILE *file = fopen(getenv("STANDIN_NVML"), "r");
    nvmlReturn_t result = NVML_ERROR_NOT_SUPPORTED;
    char name[64], found[256];
    for (int number; fscanf(file, "%d %63s %255[^\n]", &number, name, found) == 3;) {
        if (number == device && !strcmp(name, "lost")) {
            result = NVML_ERROR_GPU_IS_LOST;
            break;
        }
        if (number == device && !strcmp(name, key)) {
            result = *found == '!' ? atoi(found + 1) : NVML_SUCCESS;
            snprintf(value, length, "%s", found);
        }
    }
    fclose(file);
    return result;
}

#define ANSWER(device, key, ...)                                                                   \
    ({                                                                                             \
        char value[256] = "";                                                                      \
        nvmlReturn_t result = text(device, key, value, sizeof value);                              \
        if (!result)                                                                               \
            sscanf(value, __VA_ARGS__);                                                            \
        result;                                                                                    \
    })

#define PLAIN(function, key)                                                                       \
    nvmlReturn_t function(nvmlDevice_t device, unsigned *number) {                                 \
        return ANSWER(NUMBER(device), key, "%u", number);                                          \
    }

nvmlReturn_t nvmlInitWithFlags(unsigned flags) {
    nvmlReturn_t outcome = ANSWER(SYSTEM, "init", "%u", &flags);
    started = !outcome;
    return outcome;
}

nvmlReturn_t nvmlShutdown(void) {
    require(started, "only what has been started is shut down");
    started = false;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    return text(SYSTEM, "driver", version, length);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) {
    return ANSWER(SYSTEM, "cuda", "%d", version);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) { return ANSWER(SYSTEM, "count", "%u", count); }

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    char uuid[96];
    *device = HANDLE(index);
    return text((int)index, "uuid", uuid, sizeof uuid);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t parent, unsigned index,
                                                 nvmlDevice_t *device) {
    unsigned number = 100 * (unsigned)(NUMBER(parent) + 1) + index;
    return nvmlDeviceGetHandleByIndex_v2(number, device) ? NVML_ERROR_NOT_FOUND : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
    return text(NUMBER(device), "uuid", uuid, length);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    return text(NUMBER(device), "name", name, length);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    return ANSWER(NUMBER(device), "capability", "%d %d", major, minor);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) {
    return ANSWER(NUMBER(device), "mig", "%u %u", current, pending);
}

PLAIN(nvmlDeviceGetMaxMigDeviceCount, "slices")
PLAIN(nvmlDeviceGetPowerUsage, "milliwatts")
PLAIN(nvmlDeviceGetEnforcedPowerLimit, "limit_milliwatts")

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    return ANSWER(NUMBER(device), "utilization", "%u %u", &rates->gpu, &rates->memory);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius) {
    require(sensor == NVML_TEMPERATURE_GPU, "the sensor exists");
    return ANSWER(NUMBER(device), "celsius", "%u", celsius);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
    const char *key = type == NVML_CLOCK_SM ? "sm_mhz" : type == NVML_CLOCK_MEM ? "memory_mhz" : "";
    return ANSWER(NUMBER(device), key, "%u", mhz);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
    return ANSWER(NUMBER(device), type == NVML_CLOCK_SM ? "max_sm_mhz" : "", "%u", mhz);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *reasons) {
    return ANSWER(NUMBER(device), "reasons", "%llu", reasons);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter,
                                         unsigned *kb_per_s) {
    return ANSWER(NUMBER(device), counter == NVML_PCIE_UTIL_RX_BYTES ? "rx_kb" : "tx_kb", "%u",
                  kb_per_s);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    unsigned long long reserved = 0;
    nvmlReturn_t outcome = ANSWER(NUMBER(device), "memory", "%llu %llu %llu", &memory->total,
                                  &memory->used, &reserved);
    memory->used += reserved;
    return outcome;
}

#ifndef OLD_DRIVER
static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons) {
    return ANSWER(NUMBER(device), "reasons", "%llu", reasons);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    require(memory->version == nvmlMemory_v2, "the struct has its version");
    return ANSWER(NUMBER(device), "memory", "%llu %llu %llu", &memory->total, &memory->used,
                  &memory->reserved);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes) {
    nvmlProcessInfo_t found[2] = {0};
    nvmlReturn_t outcome = ANSWER(NUMBER(device), "processes", "%u %llu %u %llu", &found[0].pid,
                                  &found[0].usedGpuMemory, &found[1].pid, &found[1].usedGpuMemory);
    unsigned room = *count;
    *count = (found[0].pid != 0) + (found[1].pid != 0);
    if (outcome || room < *count)
        return outcome ? outcome : NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(processes, found, *count * sizeof *found);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *samples,
                                             unsigned *count, unsigned long long since_us) {
    nvmlProcessUtilizationSample_t found = {.timeStamp = since_us + 1};
    nvmlReturn_t outcome = ANSWER(NUMBER(device), "busiest", "%u %u", &found.pid, &found.smUtil);
    *count = 1;
    if (outcome || !samples)
        return outcome ? outcome : NVML_ERROR_INSUFFICIENT_SIZE;
    *samples = found;
    return NVML_SUCCESS;
}

/* The counters grow at the rates in the file, in KiB a second. */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields) {
    for (nvmlFieldValue_t *field = fields; count--; field++) {
        bool received = field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX;
        double rate = 0;
        require(field->scopeId == 0xFFFFFFFF, "all links are summed");
        field->nvmlReturn = ANSWER(NUMBER(device), received ? "link_rx" : "link_tx", "%lf", &rate);
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->value.ullVal = (unsigned long long)(rate * seconds());
    }
    return NVML_SUCCESS;
}

struct nvmlGpmSample_st {
    int device;
    double taken_s;
};

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support) {
    char values[64];
    support->isSupportedDevice = !text(NUMBER(device), "activity", values, sizeof values);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample) {
    *sample = calloc(1, sizeof **sample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
    *sample = (struct nvmlGpmSample_st){NUMBER(device), seconds()};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *query) {
    double values[NVML_GPM_METRIC_MAX] = {0};
    require(query->version == NVML_GPM_METRICS_GET_VERSION, "the struct has its version");
    require(query->sample1->taken_s && query->sample2->taken_s - query->sample1->taken_s > 0.1,
            "the samples are in order, and over 100 ms apart");
    nvmlReturn_t outcome =
        ANSWER(query->sample1->device, "activity", "%lf %lf %lf", &values[NVML_GPM_METRIC_SM_UTIL],
               &values[NVML_GPM_METRIC_ANY_TENSOR_UTIL], &values[NVML_GPM_METRIC_DRAM_BW_UTIL]);
    for (unsigned at = 0; at < query->numMetrics; at++) {
        query->metrics[at].value = values[query->metrics[at].metricId];
        query->metrics[at].nvmlReturn = NVML_SUCCESS;
    }
    return outcome;
}
#endif
