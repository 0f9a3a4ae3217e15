quantir_add_tool(quant-compile
  SOURCES quant-compile.cpp
  LINK QuantIRPipelines
  MLIR MLIRIR)
