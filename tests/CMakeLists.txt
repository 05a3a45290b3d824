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
# Brings the stand-in for stderr, which gcov's runtime needs in a test that never prints.
target_link_options(polykern_internals INTERFACE LINKER:--undefined=__wrap_stderr)

file(GLOB support_sources CONFIGURE_DEPENDS c/support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC c ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC polykern_internals ${CMOCKA_LIBRARY})

# The stand-in for libcuda. Of mix_kernel.c it keeps only the kernel.
file(GLOB fake_cuda_sources CONFIGURE_DEPENDS c/fake_cuda/*.c)
add_library(fake_cuda SHARED ${fake_cuda_sources} c/support/mix_kernel.c)
target_include_directories(fake_cuda PRIVATE
                           $<TARGET_PROPERTY:test_support,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(fake_cuda PRIVATE -ffunction-sections)
target_link_options(fake_cuda PRIVATE LINKER:--gc-sections,-Bsymbolic)
target_link_libraries(fake_cuda PRIVATE Threads::Threads)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake_cuda)
set_property(SOURCE c/support/fake_driver.c PROPERTY COMPILE_DEFINITIONS
             FAKE_CUDA_PATH="$<TARGET_FILE:fake_cuda>")
add_dependencies(test_support fake_cuda)

file(GLOB test_sources CONFIGURE_DEPENDS c/*_test.c)
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
                         ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache")
endforeach()
set_property(TEST launch_test APPEND PROPERTY ENVIRONMENT POLYKERN_CACHE=off) # It counts compiles.

# ctest starts the costliest first, so that no core is left with a long test at the end.
set_tests_properties(injection_test law_devices_test law_test PROPERTIES COST 40)

target_link_options(bulk_test PRIVATE LINKER:--wrap=thread_usable_cores)
target_link_options(driver_test PRIVATE LINKER:--wrap=dlsym)
target_link_options(function_test PRIVATE LINKER:--wrap=run_alone,--wrap=template_run)
target_link_options(law_test PRIVATE LINKER:--wrap=history_collect,--wrap=pool_release)
target_link_options(without_nvcc_test PRIVATE LINKER:--wrap=toolkit_find_program)
target_link_options(without_nvrtc_test PRIVATE LINKER:--wrap=nvrtc_toolkit)
target_link_options(replay_test PRIVATE LINKER:--wrap=clock_gettime,--wrap=pthread_cond_timedwait)
file(GLOB injection_sources CONFIGURE_DEPENDS c/injection/*.c)
target_sources(injection_test PRIVATE ${injection_sources})
target_include_directories(injection_test SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
foreach(name aligned_alloc asprintf calloc cpu_backend_open fdopendir fopen free getcwd jit_compile
             malloc mmap munmap opendir posix_memalign pthread_create realloc reallocarray realpath
             strdup strndup tcc_new tsearch)
    target_link_options(injection_test PRIVATE LINKER:--wrap=${name})
endforeach()
target_include_directories(bench_abi_test PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks)
target_link_libraries(bench_plan_test PRIVATE polykern_bench test_support)

# Only these tests use CUDA's headers, and they are skipped where there are none.
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(CUDA_INCLUDE_DIR)
    target_include_directories(cuda_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
    target_include_directories(library_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
    target_include_directories(bench_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
endif()

add_subdirectory(fuzz)
