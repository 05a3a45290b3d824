# Builds into the library the headers that buildfunction offers, and a list of the API's functions.
include(Embed)
set(host_generated ${PROJECT_BINARY_DIR}/generated/host)

function(embed_host_header source name)
    read_as_c_bytes(${source} bytes)
    file(CONFIGURE OUTPUT ${host_generated}/${name} CONTENT "${bytes}\n")
endfunction()

embed_host_header(${PROJECT_SOURCE_DIR}/include/polykern.h api_header.inc)
embed_host_header(${PROJECT_SOURCE_DIR}/runtime/hostfn/host_libc.inc libc_headers.inc)

file(READ ${PROJECT_SOURCE_DIR}/include/polykern.h api_header)
string(REGEX MATCHALL "\nPK_API [^(]*" api_functions "${api_header}")
list(TRANSFORM api_functions REPLACE "^.*[ *](pk_[a-z0-9_]+)$" "X(\\1)\n")
list(JOIN api_functions "" api_functions)
file(CONFIGURE OUTPUT ${host_generated}/api_functions.inc CONTENT "${api_functions}")

target_include_directories(polykern_objects PRIVATE ${host_generated})
