// Conversions to and from 8-bit types that take several elements at once.

// Rounds four numbers to 8-bit floats, the first in the low byte.
template <class T> __device__ __forceinline__ u32 convert_four(f32 a, f32 b, f32 c, f32 d) {
    return u32(T::pack(a, b)) | u32(T::pack(c, d)) << 16;
}

// Widens two neighbours exactly.
__device__ __forceinline__ void widen_floats(f16 *to, f8e4m3 low, f8e4m3 high) {
    const f8e4m3 both[] = {low, high};
    set_pair(to, f8e4m3_to_f16x2(pack_registers<u16>(both)));
}
__device__ __forceinline__ void widen_floats(f32 *to, f8e4m3 low, f8e4m3 high) {
    f16 halves[2];
    widen_floats(halves, low, high);
    to[0] = f16_to_f32(halves[0]), to[1] = f16_to_f32(halves[1]);
}
__device__ __forceinline__ void widen_floats(bf16 *to, f8e4m3 low, f8e4m3 high) {
    f32 singles[2];
    widen_floats(singles, low, high);
    set_pair(to, bf16::pack(singles[0], singles[1]));
}

// Converts two neighbours exactly. Their low seven bits fit the mantissa of 128, and the sign makes the 128
// that is taken off again 256.
__device__ __forceinline__ void widen_integers(bf16 *to, i8 low, i8 high) {
    const i8 both[] = {low, high};
    u32 bytes = pick_bytes(pack_registers<u16>(both), 0x43, 0x4140);
    set_pair(to, sub_bf16x2(bytes & 0xff7fff7f, bytes & 0xff80ff80));
}
