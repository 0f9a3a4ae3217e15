# Plain C that needs only libc. Every emitted library gets a copy, so it is built
# without whatever would need another run-time library.
add_library(QuantIRRuntime STATIC
  Cuda.c Driver.c HalfFloats.c Hip.c ParallelFor.c Vendor.c)
set_target_properties(QuantIRRuntime PROPERTIES
  C_STANDARD 11 C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_definitions(QuantIRRuntime PRIVATE _GNU_SOURCE)
target_compile_options(QuantIRRuntime PRIVATE -Wall -Wextra
  -Wno-unused-parameter -fno-lto -fno-sanitize=all -fno-profile-arcs)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_options(QuantIRRuntime PRIVATE -mno-outline-atomics)
endif()
find_package(Threads REQUIRED)
target_link_libraries(QuantIRRuntime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
