include_guard()

# Sets `out` to a file's bytes and a NUL, as the elements of a C array. Editing the file reconfigures.
function(read_as_c_bytes path out)
    file(READ ${path} digits HEX)
    string(REGEX REPLACE "(..)" "0x\\1,\n" bytes "${digits}")
    set(${out} "${bytes}0" PARENT_SCOPE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()
