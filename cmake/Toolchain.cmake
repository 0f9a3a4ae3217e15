# Defaults for a stand-alone build. Each yields to what the user has set.

if(NOT MLIR_DIR AND DEFINED ENV{MLIR_DIR})
  set(MLIR_DIR $ENV{MLIR_DIR} CACHE PATH "Folder of MLIRConfig.cmake")
elseif(NOT MLIR_DIR AND EXISTS /usr/lib/llvm-22/lib/cmake/mlir)
  set(MLIR_DIR /usr/lib/llvm-22/lib/cmake/mlir CACHE PATH
      "Folder of MLIRConfig.cmake")
endif()

if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(QUANTIR_CLANG NAMES clang clang-22 HINTS ${MLIR_DIR}/../../../bin)
  find_program(QUANTIR_CLANGXX NAMES clang++ clang++-22
               HINTS ${MLIR_DIR}/../../../bin)
  if(QUANTIR_CLANG AND QUANTIR_CLANGXX)
    set(CMAKE_C_COMPILER ${QUANTIR_CLANG})
    set(CMAKE_CXX_COMPILER ${QUANTIR_CLANGXX})
  endif()
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Asserts CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_ASSERTS -O2 CACHE STRING "Flags of the Asserts build")
set(CMAKE_CXX_FLAGS_ASSERTS -O2 CACHE STRING "Flags of the Asserts build")

if(DEFINED ENV{QUANTIR_CACHE})
  set(cache $ENV{QUANTIR_CACHE})
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(cache $ENV{XDG_CACHE_HOME}/quantir)
else()
  set(cache $ENV{HOME}/.cache/quantir)
endif()
set(QUANTIR_CACHE ${cache} CACHE PATH "Folder for what clones share")

# These settings let a second clone hit the cache despite the precompiled header,
# and spare each file a pass of the preprocessor and a hash of that header.
find_program(QUANTIR_CCACHE ccache)
if(QUANTIR_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env
      CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_DEPEND=1 CCACHE_INODECACHE=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${QUANTIR_CCACHE})
endif()
