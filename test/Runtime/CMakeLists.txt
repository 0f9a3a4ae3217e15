quantir_add_unittest(RuntimeTests
  SOURCES HalfFloatsTest.cpp ParallelForTest.cpp
  LINK QuantIRRuntime)
