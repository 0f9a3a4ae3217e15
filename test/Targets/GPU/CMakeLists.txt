quantir_add_unittest(GPUTests
  SOURCES InstructionTest.cpp
  LINK QuantIRAMD QuantIRNVIDIA
  MLIR MLIRIR)
