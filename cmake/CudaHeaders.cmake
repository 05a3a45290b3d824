# Builds FOLDER/NAME.cuh into the library, as the array NAME_text in a file that `user` includes.
# Further arguments name more headers.
include(Embed)
function(embed_cuda_headers folder generated user)
    file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cuh ${ARGN})
    set(arrays "")
    foreach(header IN LISTS headers)
        get_filename_component(name ${header} NAME_WE)
        read_as_c_bytes(${header} bytes)
        string(APPEND arrays "static const unsigned char ${name}_text[] = {${bytes}};\n")
    endforeach()
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${generated} CONTENT "${arrays}")
    set_property(SOURCE ${user} PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
endfunction()

embed_cuda_headers(runtime/compile/nvrtc/headers standard_header_texts.inc runtime/compile/nvrtc/standard_headers.c)
embed_cuda_headers(runtime/ops operation_texts.inc runtime/ops/codegen/generate.c)
embed_cuda_headers(runtime/ops/matmul matmul_texts.inc runtime/ops/matmul/tiles.c runtime/ops/types.cuh)
