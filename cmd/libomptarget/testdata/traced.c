// A program that is cut short, after three constructs.
#include <stdlib.h>

int main(void) {
  int x[100] = {0};
#pragma omp target enter data map(to : x)
#pragma omp target
  x[0]++;
#pragma omp target update from(x)
  abort();
}
