quantir_add_library(QuantIRReference
  SOURCES Binding.cpp Casts.cpp Compare.cpp CompareKronecker.cpp
          CompareProduct.cpp ExactOperands.cpp Interpreter.cpp Kronecker.cpp
          Product.cpp QuantizedTensor.cpp
  LINK QuantIRDialect QuantIRNumerics QuantIRTensorIO
  MLIR MLIRIR)
