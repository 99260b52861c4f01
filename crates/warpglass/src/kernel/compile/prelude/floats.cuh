// The floats' methods that are not one function of CUDA's. Where integers have a method of the same
// name, this one starts with `float_`.

//: saturate
// `as`, from a float to an integer.
template <class To, class From> INLINE To saturate(From from) {
  const Real<From> x = from, low = least<To>, high = greatest<To>;
  return x >= high ? greatest<To> : x > low ? To(x) : x == x ? least<To> : To(0);
}

//: is_nan
template <class T> INLINE bool is_nan(T x) { return x != x; }

//: is_infinite
template <class T> INLINE bool is_infinite(T x) { return float_abs(x) == __builtin_huge_valf(); }

//: is_finite
template <class T> INLINE bool is_finite(T x) { return float_abs(x) < __builtin_huge_valf(); }

//: is_normal
template <class T> INLINE bool is_normal(T x) {
  using Bits = Unsigned<T>;
  const Bits exponent = bit_cast<Bits>(T(__builtin_huge_valf()));
  return is_finite(x) && (bit_cast<Bits>(x) & exponent) != 0;
}

//: is_sign_negative
template <class T> INLINE bool is_sign_negative(T x) {
  return bit_cast<Unsigned<T>>(x) >> (width<T> - 1);
}

//: is_sign_positive
template <class T> INLINE bool is_sign_positive(T x) { return !is_sign_negative(x); }

//: total_cmp
template <class T> INLINE i64 total_cmp(T a, T b) {
  using Bits = Unsigned<T>;
  const auto key = [](T x) -> Bits {
    return bit_cast<Bits>(x) ^ (is_sign_negative(x) ? Bits(-1) : Bits(1) << (width<T> - 1));
  };
  return cmp(key(a), key(b));
}

//: float_signum
template <class T> INLINE T float_signum(T x) { return x != x ? x : copysign(T(1.0f), x); }

//: fract
template <class T> INLINE T fract(T x) { return x - trunc(x); }

//: recip
template <class T> INLINE T recip(T x) { return T(1.0f) / x; }

//: log
template <class T> INLINE T log(T x, T base) { return ln(x) / ln(base); }

//: sin_cos
template <class T> INLINE Tuple2<T, T> sin_cos(T x) { return {sin(x), cos(x)}; }

//: to_degrees
template <class T> INLINE T to_degrees(T x) { return x * T(57.295779513082323); }

//: to_radians
template <class T> INLINE T to_radians(T x) { return x * (T(3.141592653589793) / T(180)); }

//: powi
template <class T> INLINE T powi(T x, i32 exponent) {
  Real<T> power = 1, base = x;
  for (u32 rest = abs(exponent); rest; rest /= 2, base *= base)
    if (rest % 2) power *= base;
  return T(exponent < 0 ? 1 / power : power);
}

//: float_rem_euclid
template <class T> INLINE T float_rem_euclid(T a, T b) {
  const T rest = fmod(a, b);
  return rest < 0 ? rest + float_abs(b) : rest;
}

//: float_div_euclid
template <class T> INLINE T float_div_euclid(T a, T b) {
  const T quotient = trunc(a / b);
  return fmod(a, b) < 0 ? quotient + (b > 0 ? -1 : 1) : quotient;
}

//: float_midpoint
template <class T> INLINE T float_midpoint(T a, T b) {
  const bool is_small = fabs(f64(a)) <= 0x1p1022 && fabs(f64(b)) <= 0x1p1022;
  return is_small ? (f64(a) + f64(b)) / 2 : a / 2 + b / 2;
}
