# Links no MLIR, as a user of the readers need not.
quantir_add_unittest(CheckpointTests
  SOURCES CheckpointTest.cpp
  LINK QuantIRCheckpoint)
