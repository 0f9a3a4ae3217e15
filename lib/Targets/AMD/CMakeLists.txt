quantir_add_library(QuantIRAMD
  SOURCES
    AMD.cpp
    Narrowings.cpp
  LINK QuantIRGPU
  MLIR MLIRLLVMDialect)
