# Added by bindings/java, whose variables it uses.
set(libraries "")
foreach(name junit-jupiter-api junit-jupiter-engine junit-platform-commons junit-platform-console
             junit-platform-engine junit-platform-launcher junit-platform-reporting opentest4j
             opentest4j-reporting-events opentest4j-reporting-schema apiguardian-api picocli
             jackson-annotations jackson-core jackson-databind)
    find_file(JAR_${name} ${name}.jar PATHS /usr/share/java)
    if(JAR_${name})
        string(APPEND libraries :${JAR_${name}})
    elseif(POLYKERN_JAVA STREQUAL AUTO)
        message(STATUS "Leaving out the Java tests, for want of ${name}.jar")
        return()
    else()
        message(FATAL_ERROR "${name}.jar is missing: install junit5 and libjackson2-databind-java")
    endif()
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.java)
set(classes ${CMAKE_CURRENT_BINARY_DIR}/classes)
add_custom_command(
    OUTPUT compiled
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${classes}
    COMMAND ${javac} -cp ${contents}${libraries} -d ${classes} ${sources}
            ${PROJECT_SOURCE_DIR}/examples/Saxpy.java
    COMMAND ${CMAKE_COMMAND} -E touch compiled
    DEPENDS ${sources} ${java_sources} ${PROJECT_SOURCE_DIR}/examples/Saxpy.java
    COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(java_tests ALL DEPENDS compiled)
add_dependencies(java_tests polykern_java)

add_test(NAME java
         COMMAND ${Java_JAVA_EXECUTABLE} -Xcheck:jni
                 -XX:TieredStopAtLevel=1 -Dpolykern.jar=${jar} -Dpolykern.classes=${classes}
                 -cp ${jar}:${classes}${libraries} org.junit.platform.console.ConsoleLauncher
                 --scan-classpath ${classes} --fail-if-no-tests --disable-banner
                 --disable-ansi-colors --details=summary
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(java PROPERTIES LABELS java TIMEOUT 600 COST 20
                     FAIL_REGULAR_EXPRESSION "in native method;JNI local refs;Warning: Calling"
                     ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache;${find_nvrtc}")
