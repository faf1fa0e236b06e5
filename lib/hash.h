#pragma once

#include "lib/base.h"

/* Spreads every bit of the input over the output, one to one. */
static inline uint64_t hash_mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

/* After FNV-1a. `hash` is a seed, or the hash of what came before. */
static inline uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3U;
    return hash_mix(hash + length);
}

/* The next of a seeded sequence of random numbers (SplitMix64). */
static inline uint64_t random_next(uint64_t *state)
{
    return hash_mix(*state += 0x9e3779b97f4a7c15U);
}

/* Fills order with 0 to count - 1, shuffled. */
static inline void random_order(uint64_t *state, size_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = random_next(state) % (i + 1);

        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}
