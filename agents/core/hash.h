/* A quick hash of a type and some bytes, mixed well enough for its 64 bits to stand for them. */
#ifndef JANUS_HASH_H
#define JANUS_HASH_H

#include <stdint.h>
#include <string.h>

/* Both halves of the product, as the low one alone loses changes to a word's last bytes. */
static inline uint64_t janus_mix(uint64_t word) {
    __uint128_t product = (__uint128_t)word * 0x9E3779B97F4A7C15u;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t janus_hash(uint32_t type, const void *data, size_t length) {
    const unsigned char *bytes = data;
    uint64_t mixed = janus_mix(length << 8 | type), word;
    for (; length >= 8; length -= 8, bytes += 8) {
        memcpy(&word, bytes, 8);
        mixed = janus_mix(mixed ^ word);
    }
    for (word = 0; length; length--)
        word = word << 8 | *bytes++;
    return janus_mix(mixed ^ word);
}

#endif
