# Finds libtcc and defines TCC::TCC. A shared library is preferred to an archive.
find_path(TCC_INCLUDE_DIR libtcc.h)
find_library(TCC_LIBRARY tcc PATH_SUFFIXES tcc)
mark_as_advanced(TCC_INCLUDE_DIR TCC_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(
    TCC REQUIRED_VARS TCC_LIBRARY TCC_INCLUDE_DIR
    REASON_FAILURE_MESSAGE "Install libtcc-dev (Debian, Ubuntu), or your system's tcc package.")

if(TCC_FOUND AND NOT TARGET TCC::TCC)
    add_library(TCC::TCC UNKNOWN IMPORTED)
    set_target_properties(TCC::TCC PROPERTIES IMPORTED_LOCATION ${TCC_LIBRARY}
                                              INTERFACE_INCLUDE_DIRECTORIES ${TCC_INCLUDE_DIR})
    # Debian's archive is not position-independent. It fits in a shared library once its own
    # symbols are hidden and libc's variables are replaced by the stand-ins in libc_variables.c.
    if(TCC_LIBRARY MATCHES "\\.a$")
        set_target_properties(TCC::TCC PROPERTIES
            INTERFACE_COMPILE_DEFINITIONS POLYKERN_STATIC_TCC
            INTERFACE_LINK_OPTIONS
                "LINKER:--exclude-libs,libtcc.a,--wrap=stdout,--wrap=stderr,--wrap=environ")
    endif()
endif()
