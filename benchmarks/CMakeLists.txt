# polykern-bench, the program that `polykern bench` runs. Its kernels, CPU baselines and Python
# worker are embedded, so it needs no other file.
include(Embed)
file(GLOB embedded CONFIGURE_DEPENDS kernels/*.cu baselines/* python/*.py
     ${PROJECT_SOURCE_DIR}/examples/generate.py)
set(rows "")
foreach(path IN LISTS embedded)
    get_filename_component(name ${path} NAME)
    read_as_c_bytes(${path} bytes)
    string(APPEND rows "{\"${name}\", (const unsigned char[]){${bytes}}},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/bench_files.inc CONTENT "${rows}")

file(GLOB suite_sources CONFIGURE_DEPENDS suite/*.c workloads/*.c)
add_library(polykern_bench STATIC ${suite_sources})
target_include_directories(polykern_bench PUBLIC .
                           PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(polykern_bench PUBLIC Jansson::Jansson Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(polykern_bench_main main.c)
target_link_libraries(polykern_bench_main PRIVATE polykern_bench polykern)
install_program(polykern_bench_main polykern-bench)

add_executable(bench_c languages/bench.c)
target_link_libraries(bench_c PRIVATE polykern)
set_target_properties(bench_c PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/languages)
language_benchmark(c $<TARGET_FILE:bench_c>)
