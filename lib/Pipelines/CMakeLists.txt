quantir_add_library(QuantIRPipelines
  SOURCES
    Registration.cpp
  LINK
    QuantIRDialect
  MLIR MLIRRegisterAllDialects MLIRRegisterAllExtensions
       MLIRToLLVMIRTranslationRegistration)
