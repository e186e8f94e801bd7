// Conversions to 8-bit floats that fill a word.

// Rounds four numbers to 8-bit floats, the first in the low byte.
template <class T> __device__ __forceinline__ u32 convert_four(f32 a, f32 b, f32 c, f32 d) {
    return u32(T::pack(a, b)) | u32(T::pack(c, d)) << 16;
}
