quantir_add_library(QuantIRAMD
  SOURCES AMD.cpp
  LINK QuantIRGPU
  MLIR MLIRLLVMDialect)
