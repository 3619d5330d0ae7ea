/* Print a C table of the number of bits set in 0 to 15. */
#include <stdio.h>

int main(void) {
  printf("static const unsigned char nibble_bits[16] = {");
  for (unsigned nibble = 0; nibble < 16; ++nibble) {
    printf("%d, ", __builtin_popcount(nibble));
  }
  puts("};");
}
