# Builds runtime/kernel/headers/NAME.cuh into the library, as the array NAME_text.
include(Embed)
file(GLOB stand_ins CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/kernel/headers/*.cuh)
set(arrays "")
foreach(header IN LISTS stand_ins)
    get_filename_component(name ${header} NAME_WE)
    read_as_c_bytes(${header} bytes)
    string(APPEND arrays "static const unsigned char ${name}_text[] = {${bytes}};\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/stand_in_texts.inc CONTENT "${arrays}")
set_property(SOURCE runtime/kernel/stand_ins.c
             PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
