quantir_add_unittest(CodegenNumericsTests
  SOURCES NumericsTest.cpp
  LINK QuantIRCodegen
  MLIR MLIRArithToLLVM MLIRBuiltinToLLVMIRTranslation
       MLIRLLVMToLLVMIRTranslation MLIRPass
  LLVM OrcJIT native)
