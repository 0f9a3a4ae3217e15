quantir_add_tool(quantir-simulator-driver
  SOURCES Driver.cpp
  LINK QuantIRSimulator)
