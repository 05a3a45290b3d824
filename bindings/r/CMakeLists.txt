# Leaves the source package in <build>/r, and installs it in the R library <build>/r/library.
set(POLYKERN_R AUTO CACHE STRING "Build the R binding: ON, OFF or AUTO")
if(NOT POLYKERN_R OR SKBUILD)
    return()
endif()

find_program(R_PROGRAM R)
find_program(R_MAKE_PROGRAM make)
if(R_PROGRAM)
    execute_process(COMMAND ${R_PROGRAM} --vanilla --no-echo -e
                            "if (getRversion() >= '4.2') writeLines(R.home('include'))"
                    OUTPUT_VARIABLE r_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
    execute_process(COMMAND ${R_PROGRAM} RHOME OUTPUT_VARIABLE r_home
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT R_MAKE_PROGRAM OR NOT EXISTS "${r_headers}/Rinternals.h")
    if(NOT POLYKERN_R STREQUAL AUTO)
        message(FATAL_ERROR "The R binding needs R 4.2 or later with its headers, and make. Install "
                            "r-base-core (R-core-devel on Fedora), or pass -DPOLYKERN_R=OFF.")
    endif()
    return()
endif()

# R compiles the package with its own flags. This holds it to ours, and shows it to clang-tidy.
file(GLOB sources CONFIGURE_DEPENDS package/src/*.c)
add_library(polykern_r_checked OBJECT ${sources})
target_include_directories(polykern_r_checked PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(polykern_r_checked SYSTEM PRIVATE ${r_headers})

set(folder ${PROJECT_BINARY_DIR}/r)
set(stage ${folder}/polykern)
set(tarball ${folder}/polykern_${PROJECT_VERSION}.tar.gz)
set(installed ${folder}/library/polykern/libs/polykern.so)
file(MAKE_DIRECTORY ${folder}/library)
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS package/* ${PROJECT_SOURCE_DIR}/licenses/*)
set(quiet_r [["$0" CMD "$@" > R.log 2>&1 || ! cat R.log]])
configure_file(package/DESCRIPTION DESCRIPTION @ONLY)

add_custom_command(
    OUTPUT ${tarball} ${installed}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${stage} ${folder}/library/00LOCK-polykern
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/package ${stage}
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/licenses ${stage}/inst/licenses
    COMMAND ${CMAKE_COMMAND} -E make_directory ${stage}/inst/include ${stage}/inst/lib
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_BINARY_DIR}/DESCRIPTION ${stage}
    COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/NOTICE.md ${stage}/inst
    COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/include/polykern.h ${stage}/inst/include
    COMMAND ${CMAKE_STRIP} --strip-debug $<TARGET_FILE:polykern>
            -o ${stage}/inst/lib/$<TARGET_SONAME_FILE_NAME:polykern>
    COMMAND sh -c "${quiet_r}" ${R_PROGRAM} build polykern
    COMMAND sh -c "${quiet_r}" ${R_PROGRAM} INSTALL --library=library ${tarball}
    DEPENDS polykern ${package_files} ${PROJECT_SOURCE_DIR}/NOTICE.md
            ${CMAKE_CURRENT_BINARY_DIR}/DESCRIPTION
    WORKING_DIRECTORY ${folder}
    COMMENT "Building and installing the R package"
    VERBATIM)
add_custom_target(polykern_r ALL DEPENDS ${installed} polykern_r_checked)

language_benchmark(r R_LIBS=${folder}/library ${r_home}/bin/Rscript --vanilla
                   ${PROJECT_SOURCE_DIR}/benchmarks/languages/bench.R)

if(POLYKERN_TESTS)
    enable_testing()
    set(environment R_LIBS=${folder}/library POLYKERN_R_TARBALL=${tarball}
                    XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
    foreach(suite binding package)
        add_test(NAME r_${suite} COMMAND ${r_home}/bin/Rscript --vanilla run.R ${suite}
                 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/r)
        set_tests_properties(r_${suite} PROPERTIES LABELS r TIMEOUT 600 ENVIRONMENT "${environment}")
    endforeach()
    set_property(TEST r_binding PROPERTY COST 40) # It is long, so ctest should start it early.
    set_property(TEST r_package APPEND PROPERTY LABELS package)
endif()
