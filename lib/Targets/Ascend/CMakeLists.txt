quantir_add_library(QuantIRAscend
  SOURCES
    Amax.cpp
    Arithmetic.cpp
    Attention.cpp
    Buffers.cpp
    Builder.cpp
    CacheWrite.cpp
    Dialects.cpp
    Kernels.cpp
    Kronecker.cpp
    Leftovers.cpp
    Marks.cpp
    Math.cpp
    Matmul.cpp
    Method.cpp
    Module.cpp
    Operands.cpp
    Panels.cpp
    Quantize.cpp
    QuantizeBoth.cpp
    Sort.cpp
    Source.cpp
    TileProduct.cpp
    Tiles.cpp
  LINK QuantIRBackend QuantIRCodegen QuantIRGPU QuantIRSelection
  MLIR MLIRBufferizationDialect MLIRGPUDialect MLIRTransforms)
