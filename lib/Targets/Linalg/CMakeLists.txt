quantir_add_library(QuantIRLinalg
  SOURCES Casts.cpp Kronecker.cpp QuantToLinalg.cpp ScaledMM.cpp Storage.cpp
  LINK QuantIRCodegen QuantIRTransforms
  MLIR MLIRArithDialect MLIRPass)
