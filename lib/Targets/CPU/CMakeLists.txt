quantir_add_library(QuantIRCPU
  SOURCES Dot.cpp Kronecker.cpp Matmul.cpp MatmulPlan.cpp Matrix.cpp Pack.cpp
          Quantize.cpp Register.cpp Threads.cpp Tile.cpp Widen.cpp
  LINK QuantIRCodegen QuantIRSelection
  MLIR MLIRLLVMDialect MLIRTensorDialect)
