cmake_minimum_required(VERSION 3.20)

file(STRINGS include/polykern.h version_lines REGEX "^#define PK_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)
project(polykern VERSION ${version} LANGUAGES C)

option(POLYKERN_PYTHON "Build the Python binding" ON)
option(POLYKERN_TESTS "Build the tests" OFF)
option(POLYKERN_WERROR "Treat warnings as errors" OFF)
set(POLYKERN_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    -Wvla -Wno-missing-field-initializers)
# The disk cache uses the build id to tell one build of polykern from another.
add_link_options(LINKER:--build-id)
if(POLYKERN_WERROR)
    add_compile_options(-Werror)
endif()
if(POLYKERN_SANITIZE)
    add_compile_options(-fsanitize=${POLYKERN_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${POLYKERN_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(TCC REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
    message(FATAL_ERROR "xxhash.h is missing: install libxxhash-dev (xxhash-devel on Fedora)")
endif()
find_package(FFI REQUIRED)
find_package(Jansson REQUIRED)

# The tests link these objects directly, to reach what the library hides.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS parser/*.c runtime/*.c)
add_library(polykern_objects OBJECT ${library_sources})
target_include_directories(polykern_objects PUBLIC include runtime ${PROJECT_SOURCE_DIR})
target_include_directories(polykern_objects SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(polykern_objects PUBLIC TCC::TCC FFI::FFI Jansson::InLibrary Threads::Threads
                                              ${CMAKE_DL_LIBS} m)
# A launch makes many small calls, which must not pay for symbol interposition.
target_compile_options(polykern_objects PRIVATE -fno-plt -fno-semantic-interposition)
include(CudaHeaders)
include(HostHeaders)
include(Lanes)

add_library(polykern SHARED)
target_link_libraries(polykern PRIVATE polykern_objects)
target_include_directories(polykern PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(polykern PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
# If CMake is to rewrite the rpath at install, it pads it with an empty entry, and the loader then
# searches the working directory. So build with the installed rpath.
set_target_properties(polykern PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                          INSTALL_RPATH_USE_LINK_PATH ON)
# Thread-exit and fork handlers point into the library, so dlclose must leave it mapped.
target_link_options(polykern PRIVATE LINKER:-z,nodelete)

include(Install)
include(LanguageBenchmark)
add_subdirectory(benchmarks)
add_subdirectory(bindings/cli)
add_subdirectory(bindings/node)
add_subdirectory(bindings/ruby)
add_subdirectory(bindings/r)

if(POLYKERN_PYTHON)
    add_subdirectory(bindings/python)
endif()

if(POLYKERN_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

add_subdirectory(bindings/java) # after enable_testing(), since it adds its own tests
