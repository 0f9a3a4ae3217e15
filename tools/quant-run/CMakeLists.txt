quantir_add_tool(quant-run
  SOURCES quant-run.cpp
  LINK QuantIRExecution
  MLIR MLIRIR)
