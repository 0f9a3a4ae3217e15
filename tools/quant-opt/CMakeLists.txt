quantir_add_tool(quant-opt
  SOURCES quant-opt.cpp
  LINK QuantIRPipelines
  MLIR MLIROptLib MLIRRegisterAllPasses)
