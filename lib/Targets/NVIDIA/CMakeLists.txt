quantir_add_library(QuantIRNVIDIA
  SOURCES NVIDIA.cpp
  LINK QuantIRGPU
  MLIR MLIRLLVMDialect)
