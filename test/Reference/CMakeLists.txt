quantir_add_unittest(ReferenceTests
  SOURCES CastTest.cpp ProductTest.cpp
  LINK QuantIRReference
  MLIR MLIRIR MLIRQuantDialect)
