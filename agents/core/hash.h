/* A quick 24-bit hash of an entry's type and bytes. */
#ifndef JANUS_HASH_H
#define JANUS_HASH_H

#include <stdint.h>
#include <string.h>

static inline uint64_t janus_hash(uint32_t type, const void *data, size_t length) {
    const unsigned char *bytes = data;
    uint64_t mixed = length << 8 | type, word;
    for (; length >= 8; length -= 8, bytes += 8) {
        memcpy(&word, bytes, 8);
        mixed = (mixed ^ word) * 0x9E3779B97F4A7C15u;
        mixed ^= mixed >> 32;
    }
    for (word = 0; length; length--)
        word = word << 8 | *bytes++;
    return (mixed ^ word) * 0x9E3779B97F4A7C15u >> 40;
}

#endif
