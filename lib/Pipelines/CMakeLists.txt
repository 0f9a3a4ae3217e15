quantir_add_library(QuantIRPipelines
  SOURCES
    Registration.cpp
  LINK
    QuantIRDialect
    QuantIRLinalg
    QuantIRTransforms
  MLIR MLIRRegisterAllDialects MLIRRegisterAllExtensions
       MLIRToLLVMIRTranslationRegistration)
