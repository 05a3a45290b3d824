include(GNUInstallDirs)

file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(polykern_cli ${cli_sources})
target_link_libraries(polykern_cli PRIVATE polykern)

# Relative, so that an installed tree can be moved.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(polykern_cli PROPERTIES OUTPUT_NAME polykern
                                              INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS polykern_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
