#include "expect.h"

__device__ bool near(double got, double wanted, double tolerance) {
  return fabs(got - wanted) <= tolerance * fmax(fabs(wanted), 1.0);
}

// The two precisions have separate implementations, and each function has an inverse.
#define AGREE(function, ...) EXPECT(near(function##f(__VA_ARGS__), function((double)__VA_ARGS__), 2e-6))

// launch library 4 128
__global__ void library(int*) {
  float x = (blockIdx.x * 128 + threadIdx.x + 0.5f) / 64, unit = x / 4 - 1, huge = x * 1e20f;
  AGREE(exp, x); AGREE(log, x); AGREE(sin, x); AGREE(cos, huge); AGREE(tan, unit); AGREE(cbrt, x);
  AGREE(asin, unit); AGREE(atan, x); AGREE(tanh, unit); AGREE(erf, unit); AGREE(erfinv, unit);
  AGREE(lgamma, x); AGREE(tgamma, x); AGREE(log1p, x); AGREE(expm1, unit); AGREE(sinpi, x);
  AGREE(rsqrt, x); AGREE(normcdf, unit); AGREE(pow, x, 2.5); AGREE(hypot, x, 3.0); AGREE(fmod, huge, 7.0);
  double y = x;
  EXPECT(near(log(exp(y)), y, 1e-15) && near(pow(cbrt(y), 3.0), y, 1e-14) && near(erf(erfinv(unit * 1.0)), unit, 1e-15));
  EXPECT(near(sin(huge * 1.0) * sin(huge * 1.0) + cos(huge * 1.0) * cos(huge * 1.0), 1, 1e-15));
  EXPECT(near(4 * atan2(y, y), 3.141592653589793, 1e-15));

  unsigned __int128 wide = (unsigned __int128)(threadIdx.x + 3) << 100 | 12345;
  EXPECT(wide / (wide >> 70) == (unsigned __int128)1 << 70 && wide % 4096 == 57);
}
