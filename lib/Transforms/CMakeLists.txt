quantir_add_library(QuantIRTransforms
  SOURCES ApplyRecipe.cpp Contraction.cpp Decompose.cpp FixedValues.cpp
          HoistWeights.cpp IgnoreList.cpp Inverse.cpp ProductToLayer.cpp
          Repack.cpp StoredArguments.cpp TensorBuilder.cpp TypedViews.cpp
          Weights.cpp
  LINK QuantIRDialect
  MLIR MLIRAnalysis MLIRArithDialect MLIRArithUtils MLIRControlFlowDialect
       MLIRFuncDialect MLIRLinalgDialect MLIRMathDialect MLIRPass
       MLIRQuantDialect MLIRSCFDialect MLIRTensorDialect MLIRTransformUtils)
