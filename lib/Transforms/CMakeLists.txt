quantir_add_library(QuantIRTransforms
  SOURCES Decompose.cpp FixedValues.cpp HoistWeights.cpp Inverse.cpp
          TensorBuilder.cpp
  LINK QuantIRDialect
  MLIR MLIRArithDialect MLIRArithUtils MLIRControlFlowDialect MLIRFuncDialect
       MLIRLinalgDialect MLIRPass MLIRQuantDialect MLIRSCFDialect
       MLIRTensorDialect MLIRTransformUtils)
