include(GNUInstallDirs)

# The archive comes first, so that a wheel needs nothing from the system.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY NAMES libjansson.a jansson)
if(NOT JANSSON_INCLUDE_DIR OR NOT JANSSON_LIBRARY)
    message(FATAL_ERROR "jansson.h is missing: install libjansson-dev (jansson-devel on Fedora)")
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/benchmarks ${PROJECT_BINARY_DIR}/benchmarks)

file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(polykern_cli ${cli_sources})
target_link_libraries(polykern_cli PRIVATE polykern_bench polykern ${JANSSON_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(polykern_cli SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})

# Relative, so that an installed tree can be moved. The build tree gets the same path, since one
# that CMake rewrites at install ends in an empty entry, which means the working directory.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(polykern_cli PROPERTIES OUTPUT_NAME polykern BUILD_WITH_INSTALL_RPATH ON
                                              INSTALL_RPATH "$ORIGIN/${bin_to_lib};$ORIGIN/../lib")
install(TARGETS polykern_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
