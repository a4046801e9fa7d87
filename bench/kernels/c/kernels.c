// The loops of ../workloads.go, in C with OpenMP. "kernels NAME SECONDS" repeats one for that
// long, and prints its best time and a checksum.

#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double turn, best = INFINITY;

#define REPEAT(pass)                            \
  for (double end = omp_get_wtime() + turn;;) { \
    double start = omp_get_wtime();             \
    pass;                                       \
    double now = omp_get_wtime();               \
    best = fmin(best, now - start);             \
    if (now > end)                              \
      break;                                    \
  }

// As in Go, the compiler does not know these.
static volatile long grid_side = 500, matrix_side = 500, stars = 2000, sparse_rows = 200000;

static void *zeros(size_t size) { return memset(aligned_alloc(64, (size + 63) / 64 * 64), 0, size); }

static double *noise(long n, int seed) {
  double *s = zeros(n * sizeof *s);
  for (long i = 0; i < n; i++)
    s[i] = (double)((uint32_t)(i + seed) * 2654435761u >> 8) / (1 << 24);
  return s;
}

static double checksum(const double *s, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    sum += fabs(s[i]) * (1 + i % 7);
  return sum;
}

static void triad_pass(double *a, const double *b, const double *c, long n) {
#pragma omp parallel for simd
  for (long i = 0; i < n; i++)
    a[i] = b[i] + 3 * c[i];
}

static double triad(void) {
  long n = 1 << 22;
  double *a = zeros(n * sizeof *a), *b = noise(n, 1), *c = noise(n, 2);
  REPEAT(triad_pass(a, b, c, n));
  return checksum(a, n);
}

static double dot_pass(const double *x, const double *y, long n) {
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (long i = 0; i < n; i++)
    sum += x[i] * y[i];
  return sum;
}

static double dot(void) {
  long n = 1 << 22;
  double *x = noise(n, 1), *y = noise(n, 2), sum;
  REPEAT(sum = dot_pass(x, y, n));
  return sum;
}

// Clang vectorises this form, and not the collapsed one.
static void jacobi_pass(double *next, const double *cur, long n) {
#pragma omp parallel for firstprivate(next, cur, n)
  for (long y = 1; y < n - 1; y++)
#pragma omp simd
    for (long x = 1; x < n - 1; x++)
      next[y * n + x] = 0.25 * (cur[y * n + x - 1] + cur[y * n + x + 1] + cur[(y - 1) * n + x] + cur[(y + 1) * n + x]);
}

static double jacobi(void) {
  long n = grid_side;
  double *cur = noise(n * n, 1), *next = zeros(n * n * sizeof *next);
  REPEAT(jacobi_pass(next, cur, n));
  return checksum(next, n * n);
}

static void matmul_pass(double *c, const double *a, const double *b, long n) {
#pragma omp parallel for firstprivate(c, a, b, n)
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      c[i * n + j] = 0;
    for (long k = 0; k < n; k++) {
      double factor = a[i * n + k];
      for (long j = 0; j < n; j++)
        c[i * n + j] += factor * b[k * n + j];
    }
  }
}

static void matmul_dot_pass(double *c, const double *a, const double *b, long n) {
#pragma omp parallel for collapse(2) firstprivate(c, a, b, n)
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double sum = 0;
      for (long k = 0; k < n; k++)
        sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

static double multiply(void (*pass)(double *, const double *, const double *, long)) {
  long n = matrix_side;
  double *a = noise(n * n, 1), *b = noise(n * n, 2), *c = zeros(n * n * sizeof *c);
  REPEAT(pass(c, a, b, n));
  return checksum(c, n * n);
}

static double matmul(void) { return multiply(matmul_pass); }
static double matmul_dot(void) { return multiply(matmul_dot_pass); }

struct body { double x, y, z, mass; };

static void nbody_pass(double *acc, const struct body *bodies, long n) {
#pragma omp parallel for firstprivate(acc, bodies, n)
  for (long i = 0; i < n; i++) {
    struct body at = bodies[i];
    double ax = 0, ay = 0, az = 0;
    for (long j = 0; j < n; j++) {
      double dx = bodies[j].x - at.x, dy = bodies[j].y - at.y, dz = bodies[j].z - at.z;
      double r2 = dx * dx + dy * dy + dz * dz + 0.01;
      double f = bodies[j].mass / (r2 * sqrt(r2));
      ax += f * dx, ay += f * dy, az += f * dz;
    }
    acc[3 * i] = ax, acc[3 * i + 1] = ay, acc[3 * i + 2] = az;
  }
}

static double nbody(void) {
  long n = stars;
  struct body *bodies = (struct body *)noise(4 * n, 1);
  double *acc = zeros(3 * n * sizeof *acc);
  REPEAT(nbody_pass(acc, bodies, n));
  return checksum(acc, 3 * n);
}

static void spmv_pass(double *y, const long *starts, const int32_t *columns, const double *values, const double *x, long n) {
#pragma omp parallel for firstprivate(y, starts, columns, values, x)
  for (long row = 0; row < n; row++) {
    double sum = 0;
    for (long k = starts[row]; k < starts[row + 1]; k++)
      sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
}

static double spmv(void) {
  long n = sparse_rows, *starts = zeros((n + 1) * sizeof *starts), used = 0;
  int32_t *columns = zeros(27 * n * sizeof *columns);
  for (long row = 0; row < n; row++) {
    for (long k = 0; k < 5 + row * 7 % 23; k++)
      columns[used++] = (row + k * k * 3) % n;
    starts[row + 1] = used;
  }
  double *values = noise(used, 1), *x = noise(n, 2), *y = zeros(n * sizeof *y);
  REPEAT(spmv_pass(y, starts, columns, values, x, n));
  return checksum(y, n);
}

int main(int argc, char **argv) {
  static const struct { const char *name; double (*run)(void); } workloads[] = {
      {"triad", triad}, {"dot", dot}, {"jacobi", jacobi}, {"matmul", matmul}, {"matmul_dot", matmul_dot}, {"nbody", nbody}, {"spmv", spmv}};
  for (size_t i = 0; argc == 3 && i < sizeof workloads / sizeof *workloads; i++)
    if (!strcmp(argv[1], workloads[i].name)) {
      turn = atof(argv[2]);
      double sum = workloads[i].run();
      return printf("%.9g %.17g\n", best, sum) < 0;
    }
  fputs("usage: kernels NAME SECONDS\n", stderr);
  return 2;
}
