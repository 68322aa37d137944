// As much of HIP's header for halves as the twins use.
#pragma once

using __half = _Float16;
struct alignas(4) __half2 { __half x, y; };

INLINE float __half2float(__half value) { return value; }
INLINE __half __float2half(float value) { return value; }
INLINE float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
