# Like the GPU simulator, it links nothing that it checks. MLIR reads the text.
quantir_add_library(QuantIRAscendSimulator
  SOURCES Ascend.cpp Block.cpp Core.cpp Cube.cpp Movement.cpp Scalar.cpp
          Tiles.cpp Vector.cpp
  LINK QuantIRSimulator
  MLIR MLIRArithDialect MLIRDialectUtils MLIRFuncDialect MLIRMemRefDialect
       MLIRParser MLIRSCFDialect MLIRTensorDialect)
