find_library(CMOCKA_LIBRARY cmocka)
find_path(CMOCKA_INCLUDE_DIR cmocka.h)
if(NOT CMOCKA_LIBRARY OR NOT CMOCKA_INCLUDE_DIR)
    message(FATAL_ERROR "cmocka is missing: install libcmocka-dev (libcmocka-devel on Fedora)")
endif()

# Each test takes from these archives only the objects that it needs.
add_library(polykern_internals STATIC $<TARGET_OBJECTS:polykern_objects>)
target_link_libraries(polykern_internals PUBLIC
                      $<TARGET_PROPERTY:polykern_objects,INTERFACE_LINK_LIBRARIES>)
target_include_directories(polykern_internals PUBLIC
                           $<TARGET_PROPERTY:polykern_objects,INTERFACE_INCLUDE_DIRECTORIES>)

file(GLOB support_sources CONFIGURE_DEPENDS c/support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC c ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC polykern_internals ${CMOCKA_LIBRARY})

file(GLOB test_sources CONFIGURE_DEPENDS c/*_test.c)
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
                         ENVIRONMENT "POLYKERN_CACHE=off;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache")
endforeach()

target_link_options(bulk_test PRIVATE LINKER:--wrap=thread_usable_cores)
target_link_options(law_test PRIVATE LINKER:--wrap=history_collect,--wrap=pool_release)
target_include_directories(bench_abi_test PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks)
target_link_libraries(bench_plan_test PRIVATE polykern_bench test_support)
target_include_directories(conformance_test SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
target_link_libraries(conformance_test PRIVATE ${JANSSON_LIBRARY})

# Only these tests use CUDA's headers, and they are skipped where there are none.
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(CUDA_INCLUDE_DIR)
    target_include_directories(cuda_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
    target_include_directories(library_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
    target_include_directories(bench_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
endif()
