# Generates the reference in the build folder, where a test compares it with
# docs/reference. The target `quantir-docs` copies it there.

file(GLOB_RECURSE definitions ${PROJECT_SOURCE_DIR}/include/*.td)
set(script ${CMAKE_CURRENT_LIST_DIR}/WriteReferenceDocs.cmake)
set(pages ${PROJECT_BINARY_DIR}/docs/ops.md ${PROJECT_BINARY_DIR}/docs/passes.md)

set(tblgen ${MLIR_TABLEGEN_EXE})
if(TARGET ${tblgen})
  set(tblgen $<TARGET_FILE:${tblgen}>)
endif()

add_custom_command(
  OUTPUT ${pages}
  COMMAND ${CMAKE_COMMAND} -DTBLGEN=${tblgen}
          "-DMLIR_INCLUDE_DIRS=${MLIR_INCLUDE_DIRS}"
          -DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include
          -DOUTPUT_DIR=${PROJECT_BINARY_DIR}/docs -P ${script}
  DEPENDS ${definitions} ${script}
  COMMENT "Generating the op and pass reference"
  VERBATIM)
add_custom_target(quantir-reference-pages ALL DEPENDS ${pages})

add_custom_target(quantir-docs
  COMMAND ${CMAKE_COMMAND} -E copy ${pages} ${PROJECT_SOURCE_DIR}/docs/reference
  VERBATIM)
add_dependencies(quantir-docs quantir-reference-pages)
