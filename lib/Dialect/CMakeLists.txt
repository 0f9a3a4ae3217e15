quantir_add_library(QuantIRDialect
  SOURCES Attributes.cpp Bytecode.cpp CacheOps.cpp Canonicalize.cpp CastOps.cpp
          Checker.cpp Dialect.cpp DiscardableAttrs.cpp ExpertOps.cpp
          KernelOps.cpp LayerOps.cpp Layout.cpp ProductOps.cpp RowOps.cpp
          Shapes.cpp Slices.cpp StorageOps.cpp Syntax.cpp TrainingOps.cpp
  LINK QuantIRNumerics
  MLIR MLIRArithDialect MLIRControlFlowDialect MLIRDestinationStyleOpInterface
       MLIRFunctionInterfaces MLIRInferTypeOpInterface MLIRIR MLIRQuantDialect
       MLIRTensorDialect MLIRTransformUtils)
