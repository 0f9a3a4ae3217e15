# The functions that declare QuantIR's libraries, tools and unit tests.

if(TARGET MLIR AND LLVM_LINK_LLVM_DYLIB AND NOT DEFINED MLIR_LINK_MLIR_DYLIB)
  set(MLIR_LINK_MLIR_DYLIB ON)
endif()

# The numerics contract rounds after every operation, so nothing may contract.
set(QUANTIR_CXX_FLAGS -Wall -Wextra -Wno-unused-parameter -fno-exceptions
    -ffp-contract=off)
if(NOT LLVM_ENABLE_RTTI)
  list(APPEND QUANTIR_CXX_FLAGS -fno-rtti)
endif()
separate_arguments(QUANTIR_LLVM_DEFINITIONS NATIVE_COMMAND ${LLVM_DEFINITIONS})

include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld QUANTIR_HAS_LLD)
if(QUANTIR_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

include(PrecompiledHeader)

# Applies the arguments that all kinds of target share:
#   SOURCES  its files
#   LINK     other targets
#   MLIR     MLIR libraries; any at all also turn on the precompiled header
#   LLVM     LLVM components
function(quantir_configure_target target)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK;MLIR;LLVM" ${ARGN})
  target_sources(${target} PRIVATE ${ARG_SOURCES})
  target_compile_options(${target} PRIVATE ${QUANTIR_CXX_FLAGS}
                         ${QUANTIR_LLVM_DEFINITIONS})
  target_link_libraries(${target} PUBLIC ${ARG_LINK})
  if(ARG_MLIR)
    mlir_target_link_libraries(${target} PUBLIC ${ARG_MLIR})
    add_dependencies(${target} quantir-headers)
    quantir_use_precompiled_header(${target} ${ARG_SOURCES})
  endif()
  if(LLVM_LINK_LLVM_DYLIB)
    target_link_libraries(${target} PUBLIC LLVM)
  else()
    llvm_map_components_to_libnames(components Support ${ARG_LLVM})
    target_link_libraries(${target} PUBLIC ${components})
  endif()
endfunction()

# Static, so that a host with its own static MLIR can link it.
function(quantir_add_library target)
  add_library(${target} STATIC)
  quantir_configure_target(${target} ${ARGN})
endfunction()

function(quantir_add_tool target)
  add_executable(${target})
  quantir_configure_target(${target} ${ARGN})
  add_dependencies(quantir-tools ${target})
endfunction()

# A GoogleTest program in build/unittests, which `check-quantir-unit` runs.
function(quantir_add_unittest target)
  add_executable(${target})
  quantir_configure_target(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE GTest::gtest_main)
  set_target_properties(${target} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unittests)
  add_custom_target(run-${target} COMMAND ${target} --gtest_brief=1)
  add_dependencies(check-quantir-unit run-${target})
endfunction()

add_custom_target(quantir-headers)
add_custom_target(quantir-tools)
