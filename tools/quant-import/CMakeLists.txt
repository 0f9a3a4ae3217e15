quantir_add_tool(quant-import
  SOURCES quant-import.cpp
  LINK QuantIRImport
  MLIR MLIRIR)
