quantir_add_library(QuantIRNVIDIA
  SOURCES
    Async.cpp
    MmaSync.cpp
    Narrowings.cpp
    NVIDIA.cpp
    TileStore.cpp
    TmaRing.cpp
    WarpLoop.cpp
    WarpgroupProduct.cpp
    Wgmma.cpp
    WgmmaLoop.cpp
    Widenings.cpp
  LINK QuantIRGPU
  MLIR MLIRLLVMDialect MLIRSCFDialect)
