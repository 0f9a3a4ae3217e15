quantir_add_library(QuantIRPipelines
  SOURCES
    Registration.cpp
  LINK
    QuantIRAMD
    QuantIRCPU
    QuantIRDialect
    QuantIRLinalg
    QuantIRNVIDIA
    QuantIRTransforms
  MLIR MLIRRegisterAllDialects MLIRRegisterAllExtensions
       MLIRToLLVMIRTranslationRegistration)
