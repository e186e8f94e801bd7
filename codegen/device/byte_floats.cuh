// Conversions to 8-bit floats that fill a word.

// Rounds four numbers to neighbouring 8-bit floats.
template <class T> __device__ __forceinline__ void convert_four(T *to, f32 a, f32 b, f32 c, f32 d) {
    unpack_registers(to, u32(T::pack(a, b)) | u32(T::pack(c, d)) << 16);
}
