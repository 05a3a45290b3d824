# Finds libffi and defines FFI::FFI.
find_path(FFI_INCLUDE_DIR ffi.h PATH_SUFFIXES ffi)
find_library(FFI_LIBRARY ffi)
mark_as_advanced(FFI_INCLUDE_DIR FFI_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(
    FFI REQUIRED_VARS FFI_LIBRARY FFI_INCLUDE_DIR
    REASON_FAILURE_MESSAGE "Install libffi-dev (libffi-devel on Fedora).")

if(FFI_FOUND AND NOT TARGET FFI::FFI)
    add_library(FFI::FFI UNKNOWN IMPORTED)
    set_target_properties(FFI::FFI PROPERTIES IMPORTED_LOCATION ${FFI_LIBRARY}
                                              INTERFACE_INCLUDE_DIRECTORIES ${FFI_INCLUDE_DIR})
endif()
