quantir_add_library(QuantIRImport
  SOURCES Activations.cpp Blocks.cpp Functions.cpp Groups.cpp Import.cpp
          JsonReport.cpp Kernels.cpp Operands.cpp Table.cpp
  LINK QuantIRCheckpoint QuantIRPipelines
  MLIR MLIRArithDialect MLIRFuncDialect MLIRLinalgDialect MLIRMathDialect
       MLIRPass MLIRTensorDialect)
