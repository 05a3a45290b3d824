# Builds runtime/kernel/headers/NAME.cuh into the library, as the array NAME_text.
file(GLOB stand_ins CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/kernel/headers/*.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${stand_ins})
set(arrays "")
foreach(header IN LISTS stand_ins)
    get_filename_component(name ${header} NAME_WE)
    file(READ ${header} digits HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
    string(APPEND arrays "static const unsigned char ${name}_text[] = {${bytes}0};\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/stand_in_texts.inc CONTENT "${arrays}")
set_property(SOURCE runtime/kernel/stand_ins.c
             PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
