# Leaves an importable package in <build>/python, and lays out the wheel.
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    message(FATAL_ERROR "The Python binding needs Python 3.10 or later, with its headers. Install "
                        "python3-dev (python3-devel on Fedora), or pass -DPOLYKERN_PYTHON=OFF.")
endif()

set(package ${PROJECT_BINARY_DIR}/python/polykern)

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
Python_add_library(polykern_python MODULE WITH_SOABI ${sources})
target_link_libraries(polykern_python PRIVATE polykern)
set_target_properties(polykern_python PROPERTIES OUTPUT_NAME _core
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})

# An element access is a chain of tiny functions, so the calls between them are much of its cost.
# CMake's own switch for this adds a flag that clang-tidy refuses.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    target_compile_options(polykern_python PRIVATE -flto -fno-plt)
    target_link_options(polykern_python PRIVATE -flto -flto-partition=one)
endif()

file(GLOB modules CONFIGURE_DEPENDS polykern/*.py polykern/*.pyi polykern/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
    configure_file(${module} ${package}/ COPYONLY)
endforeach()

language_benchmark(python PYTHONPATH=${PROJECT_BINARY_DIR}/python ${Python_EXECUTABLE}
                   ${PROJECT_SOURCE_DIR}/benchmarks/languages/bench.py)

if(SKBUILD)
    # A wheel cannot hold links, so the library's one name is its soname.
    get_target_property(soversion polykern SOVERSION)
    set_target_properties(polykern PROPERTIES VERSION ${soversion})
    set_target_properties(polykern_python PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS polykern polykern_python
            LIBRARY DESTINATION polykern COMPONENT wheel NAMELINK_SKIP)
endif()
