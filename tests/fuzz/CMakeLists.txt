# Each NAME_fuzz.c is a target. `./dev fuzz` links it with libFuzzer. Any other build links it with
# replay.c, and has a test that runs inputs/NAME and seeded mutations of those.
if(POLYKERN_SANITIZE MATCHES thread)
    return() # The targets have one thread.
endif()

add_library(fuzz_support OBJECT target.c mutate.c)
target_include_directories(fuzz_support PUBLIC ../c)
target_link_libraries(fuzz_support PUBLIC polykern_internals)
if(POLYKERN_SANITIZE MATCHES fuzzer)
    target_sources(fuzz_support PRIVATE libfuzzer.c)
    target_compile_options(fuzz_support PRIVATE -fno-sanitize=fuzzer-no-link)
    target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
else()
    target_sources(fuzz_support PRIVATE replay.c)
endif()

function(add_fuzz_target name mutations)
    set(target ${name}_fuzz)
    add_executable(${target} ${target}.c)
    target_link_libraries(${target} PRIVATE fuzz_support)
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    file(GLOB inputs CONFIGURE_DEPENDS inputs/${name}/*)
    add_test(NAME ${target}
             COMMAND ${target} ${mutations} ${PROJECT_BINARY_DIR}/tests/${target}.failed ${inputs})
    set_tests_properties(${target} PROPERTIES TIMEOUT 600)
endfunction()

add_fuzz_target(ptx 3000)
add_fuzz_target(signature 20000)
add_fuzz_target(script 3000)
add_fuzz_target(npy 10000)
add_fuzz_target(safetensors 10000)
add_fuzz_target(compiled 3000)
add_fuzz_target(bandwidth 20000)

foreach(function cache_compile_tracked run_alone kernel_table_count_use window_submit array_new
                 array_new_result array_from_layout call_room strings_join layout_place_at)
    target_link_options(script_fuzz PRIVATE LINKER:--wrap=${function})
endforeach()
