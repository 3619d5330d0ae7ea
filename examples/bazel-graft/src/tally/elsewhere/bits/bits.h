/* Plays a third party's library that has not heard of RISC-V. */
#define BITS_EDITION "as released"

#if defined(__x86_64__)
static int count_bits(unsigned long long word) { return __builtin_popcountll(word); }
#else
#error "unsupported processor"
#endif
