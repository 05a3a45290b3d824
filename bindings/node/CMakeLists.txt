# Leaves a package in <build>/node/polykern, ready for require() and for `npm pack`.
set(POLYKERN_NODE AUTO CACHE STRING "Build the Node.js binding: ON, OFF, or AUTO if it is found")
if(NOT POLYKERN_NODE OR SKBUILD)
    return()
endif()

find_program(NODE_EXECUTABLE NAMES node nodejs)
if(NODE_EXECUTABLE)
    execute_process(COMMAND ${NODE_EXECUTABLE} -p "process.versions.node + ';' + process.execPath"
                    OUTPUT_VARIABLE node_facts OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(POP_FRONT node_facts node_version node_path)
    get_filename_component(node_prefix "${node_path}/../.." ABSOLUTE)
    # Node-API is stable, so the headers of any release will do.
    find_path(NODE_API_INCLUDE_DIR node_api.h HINTS ${node_prefix}/include PATH_SUFFIXES node)
endif()
if(NOT NODE_API_INCLUDE_DIR OR NOT node_version VERSION_GREATER_EQUAL 18)
    if(POLYKERN_NODE STREQUAL AUTO)
        return()
    endif()
    message(FATAL_ERROR "The Node.js binding needs Node.js 18 or later, with its headers. Install "
                        "nodejs and libnode-dev (nodejs-devel on Fedora), or pass "
                        "-DPOLYKERN_NODE=OFF.")
endif()

set(package ${PROJECT_BINARY_DIR}/node/polykern)

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(polykern_node MODULE ${sources})
target_include_directories(polykern_node SYSTEM PRIVATE ${NODE_API_INCLUDE_DIR})
target_link_libraries(polykern_node PRIVATE polykern Threads::Threads)
# A worker that ends unloads its addons, while a reader's thread may still be returning.
target_link_options(polykern_node PRIVATE LINKER:-z,nodelete)
set_target_properties(polykern_node PROPERTIES PREFIX "" OUTPUT_NAME polykern SUFFIX .node
                      LIBRARY_OUTPUT_DIRECTORY ${package}/native
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
# As in the Python binding: the calls between tiny functions are much of an element's cost.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    target_compile_options(polykern_node PRIVATE -flto -fno-plt)
    target_link_options(polykern_node PRIVATE -flto -flto-partition=one)
endif()

# A package cannot hold links, so the library's one name is its soname.
get_target_property(soversion polykern SOVERSION)
set(library ${package}/native/libpolykern.so.${soversion})
add_custom_command(OUTPUT ${library} DEPENDS polykern
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:polykern> ${library})
add_custom_target(polykern_node_library DEPENDS ${library})
add_dependencies(polykern_node polykern_node_library)

configure_file(package.json.in ${package}/package.json @ONLY)
configure_file(${PROJECT_SOURCE_DIR}/NOTICE.md ${package}/ COPYONLY)
foreach(folder ${CMAKE_CURRENT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/licenses)
    get_filename_component(name ${folder} NAME)
    file(GLOB files CONFIGURE_DEPENDS ${folder}/*)
    file(MAKE_DIRECTORY ${package}/${name})
    foreach(file IN LISTS files)
        configure_file(${file} ${package}/${name}/ COPYONLY)
    endforeach()
endforeach()

set(search NODE_PATH=${PROJECT_BINARY_DIR}/node)
language_benchmark(javascript ${search} ${NODE_EXECUTABLE}
                   ${PROJECT_SOURCE_DIR}/benchmarks/languages/bench.js)
language_benchmark(javascript-arrays ${search} ${NODE_EXECUTABLE}
                   ${PROJECT_SOURCE_DIR}/benchmarks/languages/arrays.js)

if(POLYKERN_TESTS)
    enable_testing()
    file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/node/*.test.js)
    foreach(test IN LISTS tests)
        get_filename_component(name ${test} NAME_WE)
        add_test(NAME node_${name} COMMAND ${NODE_EXECUTABLE} ${test})
        set_tests_properties(node_${name} PROPERTIES LABELS node TIMEOUT 300
                             ENVIRONMENT "${search};XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache")
    endforeach()
    set_property(TEST node_package APPEND PROPERTY LABELS package)
endif()
