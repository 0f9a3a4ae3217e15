quantir_add_library(QuantIRCPU
  SOURCES Attention.cpp AttentionTile.cpp CacheWrite.cpp Dot.cpp Kronecker.cpp
          Matmul.cpp MatmulPlan.cpp Matrix.cpp Pack.cpp Quantize.cpp
          Register.cpp RowBlocks.cpp Rows.cpp Sort.cpp Threads.cpp Tile.cpp
          Training.cpp Widen.cpp
  LINK QuantIRCodegen QuantIRSelection
  MLIR MLIRLLVMDialect MLIRTensorDialect)
