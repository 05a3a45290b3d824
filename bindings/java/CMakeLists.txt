# Leaves <build>/java/polykern.jar, which holds the whole runtime as one JNI library.
set(POLYKERN_JAVA AUTO CACHE STRING "Build the Java binding: AUTO, ON or OFF")
if(NOT POLYKERN_JAVA OR (POLYKERN_JAVA STREQUAL AUTO AND (SKBUILD OR POLYKERN_SANITIZE)))
    return()
endif()

# FindJNI wants AWT, which a headless JDK lacks.
find_package(Java 17 QUIET COMPONENTS Runtime Development)
if(Java_FOUND)
    file(REAL_PATH ${Java_JAVAC_EXECUTABLE} jdk)
    cmake_path(GET jdk PARENT_PATH jdk)
    cmake_path(GET jdk PARENT_PATH jdk)
endif()
if(NOT Java_FOUND OR NOT EXISTS ${jdk}/include/jni.h)
    if(NOT POLYKERN_JAVA STREQUAL AUTO)
        message(FATAL_ERROR "The Java binding needs a JDK, 17 or later. Install "
                            "default-jdk-headless, or pass -DPOLYKERN_JAVA=OFF.")
    endif()
    return()
endif()

set(output ${PROJECT_BINARY_DIR}/java)
set(jar ${output}/polykern.jar)
set(contents ${CMAKE_CURRENT_BINARY_DIR}/contents)
set(header ${CMAKE_CURRENT_BINARY_DIR}/include/polykern_Native.h)
# The two options halve the time of a short compile.
set(javac ${Java_JAVAC_EXECUTABLE} -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC --release 17
          -encoding UTF-8 -g -Xlint:all,-path $<$<BOOL:${POLYKERN_WERROR}>:-Werror>)

file(GLOB java_sources CONFIGURE_DEPENDS polykern/*.java)
add_custom_command(
    OUTPUT ${header}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${contents}
    COMMAND ${javac} -Xdoclint:all/protected -d ${contents} -h include ${java_sources}
    DEPENDS ${java_sources}
    COMMAND_EXPAND_LISTS VERBATIM)

file(GLOB c_sources CONFIGURE_DEPENDS jni/*.c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/jni/exports.map)
add_library(polykern_jni MODULE ${c_sources} ${header})
target_include_directories(polykern_jni SYSTEM PRIVATE ${jdk}/include ${jdk}/include/linux
                                                       ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(polykern_jni PRIVATE polykern_objects)
target_link_options(polykern_jni PRIVATE LINKER:--version-script=${exports},--no-undefined
                                         LINKER:-z,nodelete,--strip-debug)
set_target_properties(polykern_jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                      LINK_DEPENDS ${exports} BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH_USE_LINK_PATH ON)

file(GLOB licenses CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/licenses/*)
file(CONFIGURE OUTPUT manifest.txt CONTENT "Automatic-Module-Name: polykern
Implementation-Title: polykern
Implementation-Version: ${PROJECT_VERSION}
")
string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR}) # as in os.arch
set(platform ${contents}/polykern/Linux-${architecture})
add_custom_command(
    OUTPUT ${jar}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${output} ${platform} ${contents}/META-INF/licenses
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:polykern_jni> ${platform}
    COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/NOTICE.md ${contents}/META-INF
    COMMAND ${CMAKE_COMMAND} -E copy ${licenses} ${contents}/META-INF/licenses
    COMMAND ${Java_JAR_EXECUTABLE} --create --file ${jar} --manifest manifest.txt -C ${contents} .
    DEPENDS polykern_jni ${header} ${PROJECT_SOURCE_DIR}/NOTICE.md ${licenses}
            ${CMAKE_CURRENT_BINARY_DIR}/manifest.txt
    VERBATIM)

file(GLOB benchmarks CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/benchmarks/languages/*.java)
add_custom_command(
    OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/bench/Bench.class
    COMMAND ${javac} -cp ${contents} -d bench ${benchmarks}
    DEPENDS ${benchmarks} ${header}
    COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(polykern_java ALL DEPENDS ${jar} ${CMAKE_CURRENT_BINARY_DIR}/bench/Bench.class)

# A library that came out of a jar cannot find the NVRTC that ./dev installed.
if(EXISTS ${PROJECT_BINARY_DIR}/venv)
    set(find_nvrtc VIRTUAL_ENV=${PROJECT_BINARY_DIR}/venv)
endif()
language_benchmark(java ${find_nvrtc} ${Java_JAVA_EXECUTABLE}
                   -cp ${jar}:${CMAKE_CURRENT_BINARY_DIR}/bench Bench)
language_benchmark(java-arrays ${find_nvrtc} ${Java_JAVA_EXECUTABLE}
                   -cp ${jar}:${CMAKE_CURRENT_BINARY_DIR}/bench ArrayPrograms)

if(POLYKERN_TESTS)
    add_subdirectory(${PROJECT_SOURCE_DIR}/tests/java ${PROJECT_BINARY_DIR}/tests/java)
endif()
