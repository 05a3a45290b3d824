# The CPU back end's whole-warp operations are built in twice. Kernels from libtcc call the compiled
# code, and the system compiler gets the source text.
include(Embed)
set(cpu_folder ${PROJECT_SOURCE_DIR}/runtime/backend/cpu)
set(arrays "")
foreach(name lane_ops lane_vectors lane_code lane_memory)
    read_as_c_bytes(${cpu_folder}/device/${name}.h bytes)
    string(APPEND arrays "static const unsigned char ${name}_text[] = {${bytes}};\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/lane_texts.inc CONTENT "${arrays}")
set_property(SOURCE ${cpu_folder}/jit/prelude.c
             PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

# These files run as part of a kernel, so they need a kernel's rules for arithmetic. They get no
# sanitizer, since kernels may race, and no atomic coverage counters, which are many times slower.
set_property(SOURCE ${cpu_folder}/device/lanes_portable.c ${cpu_folder}/device/lanes_avx2.c
             PROPERTY COMPILE_OPTIONS -O3 -g1 -fwrapv -fno-strict-aliasing -ffp-contract=off
                      -fno-math-errno -fno-trapping-math -fno-stack-protector -fno-sanitize=all
                      -fprofile-update=single)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set_property(SOURCE ${cpu_folder}/device/lanes_avx2.c APPEND
                 PROPERTY COMPILE_OPTIONS -mavx2 -mfma -mbmi -mbmi2)
endif()
