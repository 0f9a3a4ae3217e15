quantir_add_unittest(ExecutionTests
  SOURCES ArgumentsTest.cpp CheckTest.cpp
  LINK QuantIRExecution
  MLIR MLIRParser)
