# Writes the script by which `polykern bench` starts a language's program: see
# docs/internals/benchmarks.md.
function(language_benchmark language)
    list(TRANSFORM ARGN REPLACE "'" "'\\\\''" OUTPUT_VARIABLE words)
    list(JOIN words "' '" command)
    file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/languages/${language}
         CONTENT "#!/bin/sh\nexec env '${command}' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                          WORLD_READ WORLD_EXECUTE)
endfunction()
