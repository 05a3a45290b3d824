# Leaves a loadable library in <build>/ruby/lib. The target `gem` packs <build>/ruby/polykern.gem.
set(POLYKERN_RUBY AUTO CACHE STRING "Build the Ruby binding: ON, OFF, or AUTO if Ruby is found")
if(NOT POLYKERN_RUBY OR SKBUILD)
    return()
endif()

find_program(RUBY ruby)
if(RUBY)
    execute_process(COMMAND ${RUBY} -e
                    "print RbConfig::CONFIG.values_at(*%w[RUBY_API_VERSION rubyhdrdir rubyarchhdrdir]) * ';'"
                    OUTPUT_VARIABLE ruby_headers)
    list(POP_FRONT ruby_headers ruby_version)
    list(GET ruby_headers 0 ruby_main_headers)
endif()
if(NOT RUBY OR ruby_version VERSION_LESS 3.1 OR NOT EXISTS ${ruby_main_headers}/ruby.h)
    if(POLYKERN_RUBY STREQUAL AUTO)
        return()
    endif()
    message(FATAL_ERROR "The Ruby binding needs Ruby 3.1 or later, with its headers. Install "
                        "ruby-dev (ruby-devel on Fedora), or pass -DPOLYKERN_RUBY=OFF.")
endif()

set(ruby_build ${PROJECT_BINARY_DIR}/ruby)

file(GLOB sources CONFIGURE_DEPENDS ext/*.c)
add_library(polykern_ruby MODULE ${sources})
target_include_directories(polykern_ruby SYSTEM PRIVATE ${ruby_headers})
target_link_libraries(polykern_ruby PRIVATE polykern)
set_target_properties(polykern_ruby PROPERTIES PREFIX "" OUTPUT_NAME native
                                               LIBRARY_OUTPUT_DIRECTORY ${ruby_build}/lib/polykern)
# As in ext/extconf.rb.
target_compile_options(polykern_ruby PRIVATE -fcf-protection=none -fno-plt)

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} lib/*.rb)
foreach(script IN LISTS scripts)
    configure_file(${script} ${ruby_build}/${script} COPYONLY)
endforeach()

add_custom_target(gem COMMAND ${RUBY} ${CMAKE_CURRENT_SOURCE_DIR}/pack.rb ${PROJECT_VERSION}
                  $<TARGET_FILE:polykern> ${ruby_build}/polykern.gem DEPENDS polykern VERBATIM)

language_benchmark(ruby ${RUBY} -I ${ruby_build}/lib
                   ${PROJECT_SOURCE_DIR}/benchmarks/languages/bench.rb)

if(POLYKERN_TESTS)
    enable_testing()
    add_library(ruby_exporter MODULE ${PROJECT_SOURCE_DIR}/tests/ruby/exporter.c)
    target_include_directories(ruby_exporter SYSTEM PRIVATE ${ruby_headers})
    set_target_properties(ruby_exporter PROPERTIES PREFIX "" OUTPUT_NAME exporter
                                                   LIBRARY_OUTPUT_DIRECTORY ${ruby_build}/tests)
    file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/ruby/*_test.rb)
    foreach(test IN LISTS tests)
        get_filename_component(name ${test} NAME_WE)
        add_test(NAME ruby_${name}
                 COMMAND ${RUBY} -w -I ${ruby_build}/lib -I ${ruby_build}/tests ${test})
        set_tests_properties(ruby_${name} PROPERTIES LABELS ruby TIMEOUT 300 ENVIRONMENT
                             "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache;LIBPOLYKERN=$<TARGET_FILE:polykern>")
    endforeach()
    set_property(TEST ruby_gem_test APPEND PROPERTY LABELS package)
endif()
