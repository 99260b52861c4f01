// The built-in orders and predicates. Like a user's function, each is made from the launch's
// `Constants` and then called.
#pragma once
#include "numbers.cuh"

// Whether `a` goes before `b`. All NaNs are equal, and greater than any number.
template <bool Descending> struct Before {
  const Constants& constants;

  template <class T> __device__ bool operator()(T a, T b) const {
    const Wide<T> low = Descending ? b : a, high = Descending ? a : b;
    return !(low >= high) && low == low;
  }
};

struct Equal {
  const Constants& constants;

  template <class T> __device__ bool operator()(const T& a, const T& b) const { return a == b; }
};

enum Bound { open, included, excluded };

// Whether a number lies between the constants at `LowAt` and `HighAt`.
template <Bound Low, u32 LowAt, Bound High, u32 HighAt> struct Between {
  const Constants& constants;

  template <class T> __device__ bool operator()(T element) const {
    const Wide<T> x = element, low = constants.get<T, LowAt>(), high = constants.get<T, HighAt>();
    return (Low == open || x >= low) && (High == open || (High == included ? x <= high : x < high));
  }
};

struct NonZero {
  const Constants& constants;

  template <class T> __device__ bool operator()(T x) const { return Wide<T>(x) != 0; }
};

// A predicate as a test of one of two arguments.
template <u32 Which, class Inner> struct OfArgument {
  const Constants& constants;

  template <class A, class B> __device__ bool operator()(const A& a, const B& b) const {
    if constexpr (Which == 0) return Inner{constants}(a);
    else return Inner{constants}(b);
  }
};

template <class Inner> struct Not {
  const Constants& constants;

  template <class T> __device__ bool operator()(const T& x) const { return !Inner{constants}(x); }
};
