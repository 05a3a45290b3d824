# What the library exports, and what `cmake --install` installs. The installed tree can be moved.
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(polykern PRIVATE LINKER:--version-script=${exports})
set_property(TARGET polykern APPEND PROPERTY LINK_DEPENDS ${exports})
# A missing function fails the link, not the first load. Clang leaves sanitizer runtimes unlinked.
if(NOT POLYKERN_SANITIZE)
    target_link_options(polykern PRIVATE LINKER:--no-undefined)
endif()

include(GNUInstallDirs)

# Installs a program under `name`. In a wheel it lies beside the library.
function(install_program target name)
    if(SKBUILD)
        set(rpath $ORIGIN)
        install(TARGETS ${target} RUNTIME DESTINATION polykern COMPONENT wheel)
    else()
        file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
        set(rpath "$ORIGIN/${bin_to_lib};$ORIGIN/../lib")
        install(TARGETS ${target})
    endif()
    # The build tree uses the installed rpath too, for the reason given in the top CMakeLists.txt.
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} BUILD_WITH_INSTALL_RPATH ON
                                               INSTALL_RPATH "${rpath}")
endfunction()

# bindings/python lays out the rest of a wheel.
if(SKBUILD)
    return()
endif()

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/polykern)

install(TARGETS polykern EXPORT polykern INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/polykern.h TYPE INCLUDE)
install(FILES NOTICE.md TYPE DOC)
install(DIRECTORY licenses TYPE DOC)
install(EXPORT polykern NAMESPACE polykern:: FILE polykernConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(polykernConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/polykernConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH prefix_to_lib ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/polykern.pc.in polykern.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/polykern.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
