quantir_add_unittest(TensorIOTests
  SOURCES FilesTest.cpp TensorTest.cpp
  LINK QuantIRTensorIO)
