quantir_add_library(QuantIRAscend
  SOURCES
    Arithmetic.cpp
    Buffers.cpp
    Builder.cpp
    Dialects.cpp
    Kernels.cpp
    Marks.cpp
    Matmul.cpp
    Method.cpp
    Module.cpp
    Operands.cpp
    Tiles.cpp
  LINK QuantIRBackend QuantIRCodegen QuantIRSelection
  MLIR MLIRBufferizationDialect MLIRGPUDialect MLIRTransforms)
