/* Names and describes each GPU that the program uses.
 *
 * The driver is asked first, since its ordinals are certain to follow CUDA_VISIBLE_DEVICES.
 * CUPTI's record of the device serves when the driver does not answer. */
#include "devices.h"

#include "library.h"
#include "state.h"
#include "ticker.h"
#include "uuid.h"

#define KEYS                                                                                       \
    "index $name $api $uuid sm_count memory_bytes compute_capability[2] warp_size "                \
    "max_threads_per_sm max_blocks_per_sm registers_per_sm shared_bytes_per_sm ?unified_memory"

enum field {
    INDEX,
    NAME,
    API,
    UUID,
    SM_COUNT,
    MEMORY_BYTES,
    MAJOR,
    MINOR,
    WARP_SIZE,
    THREADS_PER_SM,
    BLOCKS_PER_SM,
    REGISTERS_PER_SM,
    SHARED_BYTES_PER_SM,
    UNIFIED_MEMORY,
    FIELDS
};

struct description {
    atomic_bool ready;
    int64_t values[FIELDS];
};

static struct description from_driver[MAX_DEVICES], from_cupti[MAX_DEVICES];
static _Atomic uint32_t entries[MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void begin_description(int64_t *values, uint32_t ordinal) {
    for (int at = 0; at < FIELDS; at++)
        values[at] = JANUS_ABSENT;
    values[INDEX] = ordinal;
    values[API] = janus_name("cuda");
}

static void *ask_driver(void *place) {
    static const CUdevice_attribute attributes[FIELDS] = {
        [SM_COUNT] = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        [MAJOR] = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        [MINOR] = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        [WARP_SIZE] = CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        [THREADS_PER_SM] = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        [BLOCKS_PER_SM] = CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR,
        [REGISTERS_PER_SM] = CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR,
        [SHARED_BYTES_PER_SM] = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        [UNIFIED_MEMORY] = CU_DEVICE_ATTRIBUTE_INTEGRATED,
    };
    __typeof__(cuDeviceGet) *get = dlsym(libcuda, "cuDeviceGet");
    __typeof__(cuDeviceGetName) *get_name = dlsym(libcuda, "cuDeviceGetName");
    __typeof__(cuDeviceGetAttribute) *get_attribute = dlsym(libcuda, "cuDeviceGetAttribute");
    __typeof__(cuDeviceTotalMem) *get_memory = dlsym(libcuda, "cuDeviceTotalMem_v2");
    struct description *description = place;
    int64_t *values = description->values;
    int ordinal = (int)(description - from_driver), number;
    char uuid[UUID_TEXT_BYTES], name[256] = "";
    size_t bytes;
    CUdevice device;
    if (!get || get(&device, ordinal) || !cuda_uuid_text(libcuda, device, uuid))
        return NULL;
    begin_description(values, (uint32_t)ordinal);
    values[UUID] = janus_name(uuid);
    if (get_name && !get_name(name, sizeof name - 1, device))
        values[NAME] = janus_name(name);
    if (get_memory && !get_memory(&bytes, device))
        values[MEMORY_BYTES] = (int64_t)bytes;
    for (int at = 0; get_attribute && at < FIELDS; at++)
        if (attributes[at] && !get_attribute(&number, attributes[at], device))
            values[at] = number;
    atomic_store(&description->ready, true);
    return NULL;
}

void device_reported(const CUpti_ActivityDevice5 *record) {
    static atomic_bool claimed[MAX_DEVICES];
    if (!record->isCudaVisible || record->id >= MAX_DEVICES ||
        atomic_exchange(&claimed[record->id], true))
        return;
    int64_t *values = from_cupti[record->id].values;
    char uuid[UUID_TEXT_BYTES];
    format_uuid(record->isMigEnabled ? &record->migUuid : &record->uuid, record->isMigEnabled,
                uuid);
    begin_description(values, record->id);
    values[NAME] = janus_name(record->name);
    values[UUID] = janus_name(uuid);
    values[SM_COUNT] = record->numMultiprocessors;
    values[MEMORY_BYTES] = (int64_t)record->globalMemorySize;
    values[MAJOR] = record->computeCapabilityMajor;
    values[MINOR] = record->computeCapabilityMinor;
    values[WARP_SIZE] = record->numThreadsPerWarp;
    values[THREADS_PER_SM] = (int64_t)record->maxWarpsPerMultiprocessor * record->numThreadsPerWarp;
    values[BLOCKS_PER_SM] = record->maxBlocksPerMultiprocessor;
    values[REGISTERS_PER_SM] = record->maxRegistersPerMultiprocessor;
    values[SHARED_BYTES_PER_SM] = record->maxSharedMemoryPerMultiprocessor;
    atomic_store(&from_cupti[record->id].ready, true);
}

/* We are inside a callback, where a call to the driver may hang: so another thread makes it. */
static void describe(uint32_t ordinal, int64_t *values) {
    pthread_t thread;
    if (libcuda && !janus_start_thread(&thread, ask_driver, &from_driver[ordinal]))
        janus_join_within(thread, 2);
    if (atomic_load(&from_driver[ordinal].ready))
        memcpy(values, from_driver[ordinal].values, FIELDS * sizeof *values);
    else if (atomic_load(&from_cupti[ordinal].ready))
        memcpy(values, from_cupti[ordinal].values, FIELDS * sizeof *values);
    else
        begin_description(values, ordinal);
}

/* A CUPTI older than the GPU can fail without a word. backends/cuda/cupti.py says the same. */
static void check_support(int major, int minor) {
    int supported;
    if (!cupti.ComputeCapabilitySupported(major, minor, &supported) && !supported)
        warn("CUDA kernels may be missing: %s does not support compute capability %d.%d. "
             "`janus doctor` names a CUPTI that does.",
             cupti.path, major, minor);
}

uint32_t device_entry(uint32_t ordinal) {
    uint32_t entry = atomic_load(&entries[ordinal]);
    if (entry)
        return entry;
    int64_t values[FIELDS] = {[MAJOR] = JANUS_ABSENT};
    pthread_mutex_lock(&lock);
    if (!entries[ordinal]) {
        describe(ordinal, values);
        entries[ordinal] = janus_fields(JANUS_DEVICE, janus_name(KEYS), values, FIELDS);
    }
    pthread_mutex_unlock(&lock);
    if (values[MAJOR] != JANUS_ABSENT)
        check_support((int)values[MAJOR], (int)values[MINOR]);
    return entries[ordinal];
}
