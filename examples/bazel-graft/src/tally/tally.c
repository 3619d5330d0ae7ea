#include "bits.h"

int tally(unsigned long long word) { return count_bits(word); }

const char *edition(void) { return BITS_EDITION; }
