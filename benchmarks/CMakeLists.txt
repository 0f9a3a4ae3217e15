# A project of its own, which `benchmarks/run` builds: it calls QuantIR only
# through compiled libraries, and takes its OpenMP runtime from oneDNN.

cmake_minimum_required(VERSION 3.21)
project(QuantIRBenchmark LANGUAGES C CXX)

set(QUANTIR_COMPILE "" CACHE FILEPATH "The quant-compile program")
set(ONEDNN_ROOT "" CACHE PATH "An install of oneDNN 3.x, built for OpenMP")

find_package(LLVM REQUIRED CONFIG)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_library(dnnl dnnl HINTS ${ONEDNN_ROOT}/lib ${ONEDNN_ROOT}/lib64
             REQUIRED NO_CACHE)

add_executable(benchmark
  Benchmark.cpp OneDnn.cpp Problem.cpp QuantIR.cpp Timing.cpp)
target_compile_features(benchmark PRIVATE cxx_std_20)
target_compile_options(benchmark PRIVATE -Wall -Wextra
                       $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
target_compile_definitions(benchmark PRIVATE
  QUANTIR_COMPILE="${QUANTIR_COMPILE}"
  QUANTIR_LAYER_DIR="${PROJECT_BINARY_DIR}")
target_include_directories(benchmark PRIVATE ../include)
target_include_directories(benchmark SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS}
                           ${ONEDNN_ROOT}/include)
# A conda install brings the C++ library that it was built against.
target_link_directories(benchmark PRIVATE ${ONEDNN_ROOT}/lib)
target_link_libraries(benchmark PRIVATE ${dnnl} OpenMP::OpenMP_CXX
  $<IF:$<TARGET_EXISTS:LLVM>,LLVM,LLVMTargetParser> ${CMAKE_DL_LIBS})

# GCC finds its own omp.h, but clang-tidy must be told where it is.
find_path(openmp omp.h HINTS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} REQUIRED NO_CACHE)
target_compile_options(benchmark PRIVATE "SHELL:-idirafter \"${openmp}\"")
