quantir_add_unittest(ReferenceTests
  SOURCES BlockTest.cpp CastTest.cpp ProductTest.cpp
  LINK QuantIRReference
  MLIR MLIRIR MLIRQuantDialect)
