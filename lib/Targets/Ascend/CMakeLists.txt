quantir_add_library(QuantIRAscend
  SOURCES
    Arithmetic.cpp
    Buffers.cpp
    Builder.cpp
    Dialects.cpp
    Kernels.cpp
    Kronecker.cpp
    Leftovers.cpp
    Marks.cpp
    Matmul.cpp
    Method.cpp
    Module.cpp
    Operands.cpp
    Panels.cpp
    Quantize.cpp
    Tiles.cpp
  LINK QuantIRBackend QuantIRCodegen QuantIRGPU QuantIRSelection
  MLIR MLIRBufferizationDialect MLIRGPUDialect MLIRTransforms)
