quantir_add_library(QuantIRNVIDIA
  SOURCES
    Async.cpp
    MmaSync.cpp
    Narrowings.cpp
    NVIDIA.cpp
    Tcgen05.cpp
    Tcgen05Issue.cpp
    Tcgen05Loop.cpp
    Tcgen05Shares.cpp
    Tcgen05Sums.cpp
    TensorMemory.cpp
    TileStore.cpp
    TmaRing.cpp
    WarpLoop.cpp
    WarpgroupProduct.cpp
    Wgmma.cpp
    WgmmaLoop.cpp
    Widenings.cpp
  LINK QuantIRGPU
  MLIR MLIRLLVMDialect MLIRSCFDialect)
