// The image calls of images.rs, through clang's own built-in functions.
typedef float Texel __attribute__((ext_vector_type(4)));

#define COPY(name, dimension, ...)                                                                                  \
    extern "C" __attribute__((global)) void name(const __amdgpu_texture_t* from, const __amdgpu_texture_t* to) {    \
        Texel texel = __builtin_amdgcn_image_load_##dimension##_v4f32_i32(15, __VA_ARGS__, *from, 0, 0);            \
        __builtin_amdgcn_image_store_##dimension##_v4f32_i32(texel, 15, __VA_ARGS__, *to, 0, 0);                    \
    }

COPY(line, 1d, 11)
COPY(plane, 2d, 11, 13)
COPY(volume, 3d, 11, 13, 17)
COPY(lines, 1darray, 11, 17)
COPY(planes, 2darray, 11, 13, 17)
COPY(cube, 2darray, 11, 13, 4)
COPY(cubes, 2darray, 11, 13, 17 * 6 + 4)
