quantir_add_library(QuantIRDialect
  SOURCES Attributes.cpp Bytecode.cpp Canonicalize.cpp CastOps.cpp Checker.cpp
          Dialect.cpp DiscardableAttrs.cpp KernelOps.cpp LayerOps.cpp Layout.cpp
          ProductOps.cpp Shapes.cpp StorageOps.cpp Syntax.cpp
  LINK QuantIRNumerics
  MLIR MLIRArithDialect MLIRControlFlowDialect MLIRDestinationStyleOpInterface
       MLIRFunctionInterfaces MLIRInferTypeOpInterface MLIRIR MLIRQuantDialect
       MLIRTensorDialect MLIRTransformUtils)
