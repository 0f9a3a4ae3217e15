# It needs only libc: `cc *.c -ldl -lm` builds it as well.
add_executable(example-engine Checkpoint.c Engine.c Reference.c)
set_target_properties(example-engine PROPERTIES
  C_STANDARD 11 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(example-engine PRIVATE m ${CMAKE_DL_LIBS})
