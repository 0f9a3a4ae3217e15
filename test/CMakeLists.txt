find_package(GTest REQUIRED)
add_custom_target(check-quantir-unit)

find_program(QUANTIR_LIT NAMES lit llvm-lit lit.py
             HINTS ${LLVM_TOOLS_BINARY_DIR} ${QUANTIR_CACHE}/venv/bin REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_custom_target(check-quantir
  COMMAND ${QUANTIR_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  COMMENT "Running the lit tests"
  USES_TERMINAL VERBATIM)
add_dependencies(check-quantir quantir-tools)

foreach(part Numerics TensorIO Runtime Dialect Reference Codegen Selection Simulator Targets/GPU Execution)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
