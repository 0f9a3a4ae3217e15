quantir_add_library(QuantIRNVIDIA
  SOURCES
    MmaSync.cpp
    NVIDIA.cpp
    Widenings.cpp
  LINK QuantIRGPU
  MLIR MLIRLLVMDialect)
