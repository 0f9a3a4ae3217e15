quantir_add_unittest(SelectionTests
  SOURCES RankingTest.cpp
  LINK QuantIRSelection
  MLIR MLIRIR)
