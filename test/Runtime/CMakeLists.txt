quantir_add_unittest(RuntimeTests
  SOURCES HalfFloatsTest.cpp ParallelForTest.cpp
  LINK QuantIRRuntime)

quantir_add_unittest(LaunchTests
  SOURCES LaunchTest.cpp
  LINK QuantIRPipelines
  MLIR MLIRIR)
