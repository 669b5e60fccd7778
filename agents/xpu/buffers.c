/* The buffers that PTI borrows for its records, one for each of the program's threads.
 *
 * It returns only full ones, unless it is flushed. But a flush does not take the lock under which
 * records are written, so it can crash a thread that is writing one. So we never flush while it
 * traces, and read the buffers where they are. They start as zeros, which no record begins with. */
#include <stdlib.h>
#include <string.h>

#include "adapter.h"

#define LARGE_BYTES (256 * 1024)
#define FIRST_BYTES (4 * 1024)
#define SMALL_BYTES 1024 /* room for a few of the largest records */
#define MAX_PINGS (2 * SMALL_BYTES / sizeof(struct pti_call))
#define END_BYTES 8    /* of zeros that are not lent */
#define MAX_UNREAD 512 /* of those that are full */
#define MAX_SPARES 32

/* `data` is a block of its own, since a profiler that displaces us is given it, and may free it. */
struct buffer {
    struct buffer *_Atomic next;
    uint8_t *data;
    size_t size, length;
    atomic_bool returned; /* and so has its `length` */
    size_t read, whole;   /* where the records end that have been read, and that can be */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *_Atomic lent, *_Atomic *after_lent = &lent; /* oldest first */
static struct buffer *spares;
static uint32_t unread_count, spare_count;
static _Atomic size_t lent_bytes;

/* PTI crashes if it is refused a buffer. What it writes in this one is lost. */
static _Alignas(8) uint8_t waste[SMALL_BYTES];

static _Thread_local bool pinging;

/* PTI keeps a thread's last buffer even when the thread has ended, so they start small. */
static size_t next_size(void) {
    static _Thread_local size_t size;
    if (pinging)
        return SMALL_BYTES;
    return size = !size ? FIRST_BYTES : size < LARGE_BYTES ? 2 * size : size;
}

static struct buffer *new_buffer(size_t size) {
    struct buffer *buffer = spares;
    if (buffer && size == LARGE_BYTES) {
        spares = buffer->next;
        spare_count--;
        *buffer = (struct buffer){.data = buffer->data, .size = size};
        return buffer;
    }
    uint8_t *data = calloc(1, size + END_BYTES);
    if (data && (buffer = malloc(sizeof *buffer))) {
        *buffer = (struct buffer){.data = data, .size = size};
        return buffer;
    }
    free(data);
    return NULL;
}

void buffer_requested(uint8_t **data, size_t *size) {
    pthread_mutex_lock(&lock);
    struct buffer *buffer = unread_count < MAX_UNREAD ? new_buffer(next_size()) : NULL;
    if (buffer) {
        *after_lent = buffer;
        after_lent = &buffer->next;
        lent_bytes += buffer->size;
    }
    pthread_mutex_unlock(&lock);
    *data = buffer ? buffer->data : waste;
    *size = buffer ? buffer->size : sizeof waste;
    pinging = false;
}

/* One that is not on the list is an earlier profiler's, and not ours to free. */
void buffer_returned(uint8_t *data, UNUSED size_t size, size_t length) {
    if (data == waste) {
        janus_lose(JANUS_DROPPED,
                   (length + sizeof(struct pti_kernel) - 1) / sizeof(struct pti_kernel),
                   janus_now() - SECOND, janus_now());
        return;
    }
    pthread_mutex_lock(&lock);
    struct buffer *buffer = lent;
    while (buffer && buffer->data != data)
        buffer = buffer->next;
    if (buffer) {
        buffer->length = length;
        buffer->returned = true;
        unread_count++;
    }
    pthread_mutex_unlock(&lock);
}

/* PTI has one pair of callbacks, and does not say when another client replaces them. This thread's
 * buffers are small, so that a few calls fill one and show who is asked for the next. */
bool buffers_are_ours(void) {
    pinging = true;
    for (size_t count = 0; pinging && count < MAX_PINGS; count++)
        ping();
    bool asked = !pinging;
    pinging = false;
    return asked;
}

/* Only PTI knows how long its records are. Returns `at` if it does not know this one. */
static size_t after(const struct buffer *buffer, size_t at) {
    uint8_t *record = buffer->data + at;
    pti.ViewGetNextRecord(buffer->data, buffer->size + END_BYTES, &record);
    size_t next = (size_t)(record - buffer->data);
    return next > at && next <= buffer->size ? next : at;
}

/* PTI may be writing the last record as it is found. */
__attribute__((no_sanitize("thread"))) static void find_end(struct buffer *buffer) {
    if (buffer->returned) {
        buffer->whole = buffer->length;
        return;
    }
    for (size_t next; *(volatile uint32_t *)(buffer->data + buffer->whole) &&
                      (next = after(buffer, buffer->whole)) != buffer->whole;)
        buffer->whole = next;
}

static void read_records(struct buffer *buffer) {
    for (size_t at = buffer->read, next; at < buffer->whole; at = next) {
        if ((next = after(buffer, at)) == at) {
            janus_lose(JANUS_SKIPPED, 1, 0, 0);
            break;
        }
        record_read(buffer->data + at);
    }
    buffer->read = buffer->whole;
}

static void recycle(struct buffer *_Atomic *link) {
    struct buffer *buffer = *link;
    bool spare = buffer->size == LARGE_BYTES;
    memset(buffer->data, 0, buffer->length);
    pthread_mutex_lock(&lock);
    if (!(*link = buffer->next))
        after_lent = link;
    unread_count--;
    lent_bytes -= buffer->size;
    if ((spare &= spare_count < MAX_SPARES)) {
        buffer->next = spares;
        spares = buffer;
        spare_count++;
    }
    pthread_mutex_unlock(&lock);
    if (!spare) {
        free(buffer->data);
        free(buffer);
    }
}

void buffers_read(void) {
    for (struct buffer *buffer = lent; buffer; buffer = buffer->next)
        find_end(buffer);
    /* All records are written under one lock, so those that were begun are whole after this. */
    ping();
    for (struct buffer *_Atomic *link = &lent, *buffer; (buffer = *link);) {
        read_records(buffer);
        if (buffer->returned && buffer->read == buffer->length)
            recycle(link);
        else
            link = &buffer->next;
    }
    records_commit();
}

void buffers_forget(void) {
    pthread_mutex_lock(&lock);
    for (struct buffer *buffer; (buffer = lent); free(buffer))
        lent = buffer->next;
    after_lent = &lent;
    lent_bytes = unread_count = 0;
    pthread_mutex_unlock(&lock);
}

size_t buffers_lent_bytes(void) { return lent_bytes; }
