quantir_add_library(QuantIRPipelines
  SOURCES
    Registration.cpp
  LINK
    QuantIRCPU
    QuantIRDialect
    QuantIRLinalg
    QuantIRTransforms
  MLIR MLIRRegisterAllDialects MLIRRegisterAllExtensions
       MLIRToLLVMIRTranslationRegistration)
