# Finds Jansson, and defines Jansson::Jansson for programs and Jansson::InLibrary for libpolykern. The
# archive is preferred, so that a wheel needs nothing from the system.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY NAMES libjansson.a jansson)
if(NOT JANSSON_INCLUDE_DIR OR NOT JANSSON_LIBRARY)
    message(FATAL_ERROR "jansson.h is missing: install libjansson-dev (jansson-devel on Fedora)")
endif()

foreach(target Jansson::Jansson Jansson::InLibrary)
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${JANSSON_LIBRARY}
                                               INTERFACE_INCLUDE_DIRECTORIES ${JANSSON_INCLUDE_DIR})
endforeach()
# The archive fits in a shared library as libtcc's does: see FindTCC.cmake.
if(JANSSON_LIBRARY MATCHES "\\.a$")
    set_target_properties(Jansson::InLibrary PROPERTIES
        INTERFACE_COMPILE_DEFINITIONS POLYKERN_STATIC_JANSSON
        INTERFACE_LINK_OPTIONS "LINKER:--exclude-libs,libjansson.a,--wrap=stdin")
endif()
